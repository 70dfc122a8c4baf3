package promises

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/bootd/bootd/inventory"
)

// JSON gives a line for each value in a type's JSON: its path as jq writes it,
// its type, and "optional" if it may be left out.
func JSON(t reflect.Type) []string { return jsonLines("", t, "") }

func jsonLines(at string, t reflect.Type, optional string) []string {
	line := func(kind string) []string { return []string{cmp.Or(at, ".") + " " + kind + optional} }
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return jsonLines(at, t.Elem(), cmp.Or(optional, " or null"))
	case t == reflect.TypeFor[time.Time]():
		return line("time")
	case t.Implements(reflect.TypeFor[json.Marshaler]()), kind == reflect.Interface:
		return line("any")
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), kind == reflect.String:
		return line("string")
	case t == reflect.TypeFor[[]byte]():
		return line("base64")
	case kind == reflect.Bool:
		return line("boolean")
	case kind == reflect.Float32, kind == reflect.Float64:
		return line("number")
	case kind == reflect.Slice, kind == reflect.Array:
		return append(line("array"), jsonLines(cmp.Or(at, ".")+"[]", t.Elem(), "")...)
	case kind == reflect.Map:
		return append(line("object"), jsonLines(at+".*", t.Elem(), "")...)
	case t == reflect.TypeFor[inventory.Inventory]():
		return line("inventory.Inventory") // inventory.txt has its fields
	case kind == reflect.Struct:
		return append(line("object"), fieldLines(at, t)...)
	}
	return line("integer")
}

func fieldLines(at string, t reflect.Type) (lines []string) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		optional := ""
		if strings.Contains(options, "omit") {
			optional = " optional"
		}
		switch {
		case field.Anonymous && name == "" && field.Type.Kind() == reflect.Struct:
			lines = append(lines, fieldLines(at, field.Type)...)
		case field.IsExported() && name != "-":
			lines = append(lines, jsonLines(at+"."+cmp.Or(name, field.Name), field.Type, optional)...)
		}
	}
	return lines
}
