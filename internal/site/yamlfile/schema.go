package yamlfile

// Schema is a JSON Schema of draft 7, which is what editors know best. It has the
// usual spelling of each key and word, where the readers take others too.
type Schema struct {
	Draft       string   `json:"$schema,omitempty"`
	Description string   `json:"description,omitempty"`
	Type        []string `json:"type,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	Enum        []any    `json:"enum,omitempty"`
	AnyOf       []Schema `json:"anyOf,omitempty"`
	Items       *Schema  `json:"items,omitempty"`
	Properties  Fields   `json:"properties,omitempty"`
	// Others is false, or the schema of the keys that the operator chooses.
	Others any `json:"additionalProperties,omitempty"`
}

// Fields has the schema of each key of a mapping.
type Fields map[string]Schema

// The schemas of single values. Text and numbers stand for each other, as every scalar
// is read as typed, and a key without a value counts as left out.
var (
	TextSchema   = Schema{Type: []string{"string", "number", "null"}}
	NumberSchema = Schema{Type: []string{"integer", "string", "null"}, Pattern: `^\d+$`}
	BoolSchema   = Schema{Type: []string{"boolean", "string", "null"}, Pattern: `^(true|True|TRUE|false|False|FALSE|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)$`}
)

// Words gives the schema of a choice.
func Words[T ~string](words ...T) (s Schema) {
	for _, word := range words {
		s.Enum = append(s.Enum, string(word))
	}
	return s
}

// Object gives the schema of a mapping with these keys and no others.
func Object(fields Fields) Schema {
	return Schema{Type: []string{"object", "null"}, Properties: fields, Others: false}
}

// Document is [Object] for a whole file.
func Document(description string, fields Fields) Schema {
	s := Object(fields).Is(description)
	s.Draft = "http://json-schema.org/draft-07/schema#"
	return s
}

// Either gives the schema of a value that has several forms.
func Either(forms ...Schema) Schema { return Schema{AnyOf: forms} }

// OrList gives the schema of one such value, or a list of them.
func (s Schema) OrList() Schema { return Either(s, Schema{Type: []string{"array"}, Items: &s}) }

// Is adds the description that an editor shows.
func (s Schema) Is(description string) Schema {
	s.Description = description
	return s
}

// SchemaLine gives the comment that points an editor to a schema, by its path from the file.
func SchemaLine(path string) string { return "# yaml-language-server: $schema=" + path + "\n" }
