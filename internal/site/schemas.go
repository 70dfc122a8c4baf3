package site

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// SchemasDir is where a site has the schemas that its files point to.
const SchemasDir = "schemas"

// Schemas gives the JSON Schema of each kind of file, by its name.
func Schemas() map[string]yamlfile.Schema {
	return map[string]yamlfile.Schema{"settings": config.Schema(), "profile": profiles.HostSchema(), "group": profiles.GroupSchema()}
}

// WriteSchemas puts each schema in dir as NAME.json, unless it is there already.
func WriteSchemas(dir string) error {
	for name, schema := range Schemas() {
		text, _ := json.MarshalIndent(schema, "", "  ") // It holds only what JSON has.
		text = append(text, '\n')
		path := filepath.Join(dir, name+".json")
		present, _ := os.ReadFile(path)
		if bytes.Equal(present, text) {
			continue
		}
		if err := atomicfile.Save(path, text); err != nil {
			return fmt.Errorf("cannot write the schemas for editors: %w", err)
		}
	}
	return nil
}
