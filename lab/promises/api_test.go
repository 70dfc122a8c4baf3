package promises

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

// These are the parts of OpenAPI that a client depends on.
type (
	schema struct {
		Ref          string `yaml:"$ref"`
		Type, Format string
		Nullable     bool
		Enum         []string
		Required     []string
		Properties   map[string]schema
		Items        *schema
		Values       yaml.Node `yaml:"additionalProperties"`
		AllOf        []schema  `yaml:"allOf"`
	}
	parameter struct {
		Ref      string `yaml:"$ref"`
		Name, In string
		Required bool
		Schema   schema
	}
	body struct {
		Ref     string `yaml:"$ref"`
		Content map[string]struct{ Schema schema }
	}
	operation struct {
		ID         string `yaml:"operationId"`
		Parameters []parameter
		Request    body `yaml:"requestBody"`
		Responses  map[string]body
		Events     map[string]schema `yaml:"x-events"`
	}
	openAPI struct {
		Paths map[string]struct {
			Parameters []parameter
			Operations map[string]operation `yaml:",inline"`
		}
		Components struct {
			Schemas    map[string]schema
			Parameters map[string]parameter
			Responses  map[string]body
		}
	}
)

// TestPromisedAdminAPI reads the OpenAPI file, which internal/admin's tests hold to the
// handlers, to the last field and both ways.
func TestPromisedAdminAPI(t *testing.T) {
	var api openAPI
	must(t, yaml.Unmarshal([]byte(readFile(t, root(t), "internal/admin/openapi.yaml")), &api))
	var lines []string
	for route, item := range api.Paths {
		for method, op := range item.Operations {
			op.Parameters = append(op.Parameters, item.Parameters...)
			lines = append(lines, api.operationLines(t, route+" "+strings.ToUpper(method), op)...)
		}
	}
	for name, s := range api.Components.Schemas {
		lines = append(lines, s.lines(t, name, "")...)
	}
	Hold(t, "api", lines)
}

func (api openAPI) operationLines(t *testing.T, route string, op operation) (lines []string) {
	var needs []string
	for _, p := range op.Parameters {
		if p.Ref != "" {
			p = api.Components.Parameters[path.Base(p.Ref)]
		}
		if p.Required {
			needs = append(needs, p.Name)
		}
		lines = append(lines, p.Schema.lines(t, route+" "+p.In+" "+p.Name, "")...)
	}
	for kind, content := range op.Request.Content {
		lines = append(lines, content.Schema.lines(t, route+" takes "+kind, "")...)
		needs = slices.Concat(needs, content.Schema.Required, api.Components.Schemas[path.Base(content.Schema.Ref)].Required)
	}
	for status, answer := range op.Responses {
		if answer.Ref != "" {
			answer = api.Components.Responses[path.Base(answer.Ref)]
		}
		for kind, content := range answer.Content {
			lines = append(lines, content.Schema.lines(t, route+" gives "+status+" "+kind, "")...)
		}
	}
	for name, s := range op.Events {
		lines = append(lines, s.lines(t, route+" event "+name, "")...)
	}
	// One line names all that a request must have, as one more would break every client.
	slices.Sort(needs)
	return append(lines, route+" "+op.ID+"("+strings.Join(needs, ", ")+")")
}

func (s schema) lines(t *testing.T, at, optional string) (lines []string) {
	if s.Ref != "" {
		return []string{at + " " + path.Base(s.Ref) + optional}
	}
	if s.Nullable {
		optional = " or null" + optional
	}
	for _, base := range s.AllOf {
		lines = append(lines, base.lines(t, at+" is", "")...)
	}
	for _, word := range s.Enum {
		lines = append(lines, fmt.Sprintf("%s = %q", at, word))
	}
	for name, property := range s.Properties {
		if slices.Contains(s.Required, name) {
			lines = append(lines, property.lines(t, at+"."+name, "")...)
		} else {
			lines = append(lines, property.lines(t, at+"."+name, " optional")...)
		}
	}
	if s.Items != nil {
		lines = append(lines, s.Items.lines(t, at+"[]", "")...)
	}
	if s.Values.Kind == yaml.MappingNode {
		var values schema
		must(t, s.Values.Decode(&values))
		lines = append(lines, values.lines(t, at+".*", "")...)
	}
	return append(lines, at+" "+cmp.Or(s.Format, s.Type, "object")+optional)
}
