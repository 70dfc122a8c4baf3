package http

import (
	nethttp "net/http"
	"reflect"
	"slices"
	"testing"

	"github.com/bootd/bootd/lab/promises"
)

func TestPromisedRoutes(t *testing.T) {
	s, refusals := &Server{}, nethttp.NewServeMux()
	s.refuseMatchboxRoutes(refusals)
	refused := patterns(reflect.ValueOf(refusals))
	promises.Hold(t, "boot-port", slices.DeleteFunc(patterns(reflect.ValueOf(s.routes())), func(route string) bool {
		return slices.Contains(refused, route)
	}))
}

// patterns looks inside a ServeMux, which does not list them.
func patterns(v reflect.Value) (found []string) {
	switch v.Kind() {
	case reflect.Pointer:
		return patterns(v.Elem())
	case reflect.Struct:
		if v.Type().String() == "http.pattern" {
			return []string{v.FieldByName("str").String()}
		}
		for _, field := range v.Fields() {
			found = append(found, patterns(field)...)
		}
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			found = append(found, patterns(element)...)
		}
	}
	return found
}
