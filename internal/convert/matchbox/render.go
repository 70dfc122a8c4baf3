package matchbox

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"strings"
	"text/template"

	butane "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

const containerLinux = "has no variant, so it is a Container Linux Config and not Butane"

// ignitionConfig is what Matchbox serves one machine from a file.
type ignitionConfig struct {
	file string
	json []byte
	// template and butane, its rendering, are nil unless they give json.
	template, butane []byte
}

func isIgnition(file string) bool { return path.Ext(file) == ".ign" || path.Ext(file) == ".ignition" }

// serve does what Matchbox's /ignition does. It gives nil if the profile has no config.
func (im *importer) serve(g *group, p *profile, request labels, mac boot.MAC) (*ignitionConfig, *Leftover) {
	if p.IgnitionID == "" {
		return nil, nil
	}
	file := path.Join("ignition", p.IgnitionID)
	if isIgnition(file) {
		return im.readIgnition(file)
	}
	text, fault := im.read(file, yamlfile.MaxSize)
	if fault != nil {
		return nil, fault
	}
	c := &ignitionConfig{file: file, template: text}
	if c.butane, fault = render(file, text, g, request); fault != nil {
		return nil, fault
	}
	if c.json, fault = translate(file, c.butane); fault != nil {
		return nil, fault
	}
	if requestVariable.Match(text) {
		im.addLeftover(leftover(file, "uses request variables, which bootd has none of, so they are fixed at the labels that the files show",
			"check those values in the host's config"), mac)
	}
	return c, nil
}

func (im *importer) readIgnition(file string) (*ignitionConfig, *Leftover) {
	data, fault := im.read(file, maxConfigSize)
	if fault != nil {
		return nil, fault
	}
	return &ignitionConfig{file: file, json: data}, validate(file, data)
}

func validate(file string, data []byte) *Leftover {
	_, _, err := profiles.ParseIgnition(file, data)
	if fault, ok := errors.AsType[*profiles.Fault](err); ok {
		return leftover(file, "is not valid Ignition 3 ("+fault.Message+")", mendAndRepeat)
	}
	return nil
}

// variables gives the metadata, under the selectors.
func (g *group) variables() map[string]any {
	all := map[string]any{}
	maps.Copy(all, g.Metadata)
	for key, value := range g.Selector {
		all[strings.ToLower(key)] = value
	}
	return all
}

var (
	requestVariable = regexp.MustCompile(`\{\{[^}]*\.request\b`)
	templateFault   = regexp.MustCompile(`^template: :(\d+)`)
	missingKey      = regexp.MustCompile(`at <(\S*)>: map has no entry for key`)
)

func render(file string, text []byte, g *group, request labels) ([]byte, *Leftover) {
	data, query := g.variables(), url.Values{}
	for key, value := range request {
		query.Set(key, value)
	}
	data["request"] = map[string]any{"query": map[string]string(request), "raw_query": query.Encode()}
	var out bounded
	parsed, err := template.New("").Option("missingkey=error").Parse(string(text))
	if err == nil {
		err = parsed.Execute(&out, data)
	}
	if err == nil {
		return out.text, nil
	}
	// The library's own words may quote a value.
	line, key := templateFault.FindStringSubmatch(err.Error()), missingKey.FindStringSubmatch(err.Error())
	switch {
	case line == nil:
		return nil, leftover(file, err.Error(), mendAndRepeat)
	case key == nil:
		return nil, leftover(file, "fails as a Go template at line "+line[1], mendAndRepeat)
	case strings.Contains(key[1], ".request."):
		return nil, leftover(file, fmt.Sprintf("uses the request variable %s at line %s, which only a booting machine knows", yamlfile.Show(key[1]), line[1]),
			"use the group's metadata in its place, and import again")
	}
	return nil, leftover(file, fmt.Sprintf("uses %s at line %s, which the host's group does not set", yamlfile.Show(key[1]), line[1]),
		"add it to the group's metadata, and import again")
}

// bounded stops a template that runs away.
type bounded struct{ text []byte }

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.text)+len(p) > maxConfigSize {
		return 0, fmt.Errorf("renders to more than %d MB", maxConfigSize>>20)
	}
	b.text = append(b.text, p...)
	return len(p), nil
}

func translate(file string, text []byte) ([]byte, *Leftover) {
	config, found, err := butane.TranslateBytes(text, common.TranslateBytesOptions{})
	switch {
	case errors.Is(err, common.ErrNoVariant):
		return nil, leftover(file, containerLinux, "convert it to Butane, and import again")
	case err == nil && !bytes.HasPrefix(config, []byte("{")):
		return nil, leftover(file, "gives a MachineConfig and not Ignition, so Matchbox serves an empty config", "use variant: fcos, and import again")
	case err == nil:
		return config, validate(file, config)
	}
	reason := "does not render to valid Butane"
	for _, entry := range found.Entries {
		if entry.Kind.IsFatal() {
			reason += " at " + yamlfile.Printable(strings.TrimPrefix(entry.Context.String(), "$."), 100)
			break
		}
	}
	return nil, leftover(file, reason+", so Matchbox refuses it too", mendAndRepeat)
}

// meansTheSame reports whether bootd gives a host this very config from text.
func (c *ignitionConfig) meansTheSame(text []byte, host *profiles.Profile) bool {
	if text == nil || len(text) > yamlfile.MaxSize {
		return false
	}
	ready, err := asBootdReads(text, host)
	if err != nil || len(ready.Locals()) > 0 {
		return false
	}
	fragment, _, err := ready.Translate()
	return err == nil && sameJSON(fragment.JSON, c.json)
}

func asBootdReads(text []byte, host *profiles.Profile) (*profiles.Butane, error) {
	if !profiles.IsTemplate(text) {
		return profiles.ParseButane("", "", text)
	}
	parsed, err := profiles.ParseTemplate("", text)
	if err != nil {
		return nil, err
	}
	rendered, err := parsed.Render(host)
	if err != nil {
		return nil, err
	}
	return rendered.Butane("")
}

// literal keeps bootd from taking text for a template.
func literal(text []byte) []byte { return bytes.ReplaceAll(text, []byte("{{"), []byte(`{{"{{"}}`)) }
