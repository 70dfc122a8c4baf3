package promises

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/bootd/bootd/"

// mayRise has the constants whose purpose is to tell a program today's value.
var mayRise = []string{"inventory.MaxBytes", "inventory.SchemaVersion"}

func TestPromisedGoNames(t *testing.T) {
	var lines []string
	for _, pkg := range publicPackages(t) {
		lines = append(lines, exports(pkg)...)
	}
	Hold(t, "go", lines)
}

func goList(t *testing.T, args ...string) []string {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = root(t), t.Output()
	listing, err := cmd.Output()
	must(t, err)
	return strings.Fields(string(listing))
}

// publicPackages gives those that another module can import, but for the lab's.
func publicPackages(t *testing.T) (packages []*types.Package) {
	paths := slices.DeleteFunc(goList(t, "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./..."), func(path string) bool {
		return strings.Contains(path+"/", "/internal/") || strings.HasPrefix(path+"/", module+"lab/")
	})
	// With this test's own flags, the packages are compiled already.
	args := []string{"-export", "-f", "{{.Export}}"}
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	compiled := goList(t, append(args, paths...)...)
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[slices.Index(paths, path)])
	})
	for _, path := range paths {
		// The cache of test results knows only the files that the test itself reads.
		_, err := os.ReadDir(filepath.Join(root(t), strings.TrimPrefix(path, module)))
		must(t, err)
		pkg, err := loader.Import(path)
		must(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

func exports(pkg *types.Package) (lines []string) {
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		full := qualifier(pkg) + "." + name
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			line := full + " const " + spell(object.Type())
			// A value of several lines is a script, which firmware may force to change.
			if value := object.Val().ExactString(); !strings.Contains(value, `\n`) && !slices.Contains(mayRise, full) {
				line += " = " + value
			}
			lines = append(lines, line)
		case *types.Var:
			lines = append(lines, full+" var "+spell(object.Type()))
		case *types.Func:
			lines = append(lines, full+" "+spell(object.Type()))
		case *types.TypeName:
			lines = append(lines, typeLines(full, object)...)
		}
	}
	return lines
}

func typeLines(name string, object *types.TypeName) (lines []string) {
	t := object.Type()
	if object.IsAlias() {
		return []string{name + " = " + spell(types.Unalias(t))}
	}
	switch under := t.Underlying().(type) {
	case *types.Interface:
		// One line names all methods, as one more would break every implementer.
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, method.Name())
		}
		lines = append(lines, name+" interface {"+strings.Join(methods, ", ")+"}")
	case *types.Struct:
		lines = append(structLines(name, under), name+" struct")
		if types.Comparable(t) {
			lines = append(lines, name+" is comparable")
		}
	default:
		lines = append(lines, name+" type "+spell(under))
	}
	onValue := types.NewMethodSet(t)
	for method := range onValue.Methods() {
		if method.Obj().Exported() {
			lines = append(lines, name+"."+method.Obj().Name()+" method "+spell(method.Type()))
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if m := method.Obj(); m.Exported() && onValue.Lookup(m.Pkg(), m.Name()) == nil {
			lines = append(lines, name+"."+m.Name()+" pointer method "+spell(method.Type()))
		}
	}
	return lines
}

func structLines(name string, s *types.Struct) (lines []string) {
	for i := range s.NumFields() {
		field := s.Field(i)
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() && !field.Exported() {
			lines = append(lines, structLines(name, inner)...)
		}
		if !field.Exported() {
			continue
		}
		line := name + "." + field.Name() + " field " + spell(field.Type())
		if field.Embedded() {
			line += " embedded"
		}
		if tag, ok := reflect.StructTag(s.Tag(i)).Lookup("json"); ok {
			line += " json:" + tag
		}
		lines = append(lines, line)
	}
	return lines
}

// qualifier tells bootd's http from net/http.
func qualifier(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), module) }

// spell leaves out the names of parameters, which no caller depends on.
func spell(t types.Type) string { return types.TypeString(unnamed(t), qualifier) }

func unnamed(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok || signature.TypeParams() != nil {
		return t
	}
	tuple := func(named *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range named.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, tuple(signature.Params()), tuple(signature.Results()), signature.Variadic())
}

func TestWhichGoChangesBreakAPromise(t *testing.T) {
	exportsOf := func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", "package p\n"+source, 0)
		must(t, err)
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		must(t, err)
		return exports(pkg)
	}
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int) {}", "func F(b int) {}; func G() {}", false},
		{"type T struct{ A int }", "type T struct{ A, B, c int }; func (T) M() {}", false},
		{"func F(a int) {}", "func F(a int, b ...int) {}", true},
		{"type T interface{ A() }", "type T interface{ A(); B() }", true},
		{"type T interface{ A() }", "type T interface{ A(); b() }", true},
		{"type T interface{ A() }", "type T interface{ A() error }", true},
		{"type T struct{ A int }", "type T struct{ A uint }", true},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", true},
		{"type T struct{ A int `json:\"a\"` }", "type T struct{ A int `json:\"b\"` }", true},
		{"type t struct{ A int }; type T struct{ t }", "type t struct{}; type T struct{ t }", true},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", true},
		{"const A, B = 0, 1", "const A, B = 1, 0", true},
	} {
		if gone := without(exportsOf(c.before), exportsOf(c.after)); (len(gone) > 0) != c.breaks {
			t.Errorf("from %s to %s, these are gone: %q", c.before, c.after, gone)
		}
	}
}
