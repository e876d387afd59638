package chokepoint_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
)

// aliases are the public names of types that are declared in an internal package,
// where go doc does not follow them.
var aliases = map[string]reflect.Type{
	"Request":       reflect.TypeFor[chokepoint.Request](),
	"Shape":         reflect.TypeFor[chokepoint.Shape](),
	"MCPServer":     reflect.TypeFor[chokepoint.MCPServer](),
	"Record":        reflect.TypeFor[chokepoint.Record](),
	"Status":        reflect.TypeFor[chokepoint.Status](),
	"Answer":        reflect.TypeFor[chokepoint.Answer](),
	"Outcome":       reflect.TypeFor[chokepoint.Outcome](),
	"Finish":        reflect.TypeFor[chokepoint.Finish](),
	"Confinement":   reflect.TypeFor[chokepoint.Confinement](),
	"Changes":       reflect.TypeFor[chokepoint.Changes](),
	"Proof":         reflect.TypeFor[chokepoint.Proof](),
	"Finding":       reflect.TypeFor[chokepoint.Finding](),
	"Round":         reflect.TypeFor[chokepoint.Round](),
	"Denial":        reflect.TypeFor[chokepoint.Denial](),
	"EvidenceCheck": reflect.TypeFor[chokepoint.EvidenceCheck](),
	"Usage":         reflect.TypeFor[chokepoint.Usage](),
	"CostBasis":     reflect.TypeFor[chokepoint.CostBasis](),
	"Message":       reflect.TypeFor[chokepoint.Message](),
	"Requested":     reflect.TypeFor[chokepoint.Requested](),
	"KeptOptions":   reflect.TypeFor[chokepoint.KeptOptions](),
	"Stamp":         reflect.TypeFor[chokepoint.Stamp](),
	"Error":         reflect.TypeFor[chokepoint.Error](),
	"Reason":        reflect.TypeFor[chokepoint.Reason](),
}

func parse(t *testing.T, dir string) *doc.Package {
	t.Helper()
	paths, _ := filepath.Glob(dir + "/*.go")
	positions := token.NewFileSet()

	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}

	parsed, err := doc.NewFromFiles(positions, files, dir)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestEachFieldIsDocumentedHere(t *testing.T) {
	for _, documented := range parse(t, ".").Types {
		for _, field := range exportedFields(aliases[documented.Name]) {
			if !regexp.MustCompile(`\b` + field.Name + `\b`).MatchString(documented.Doc) {
				t.Errorf("the comment on chokepoint.%s does not name its field %s", documented.Name, field.Name)
			}
		}
	}
}

func TestEachFieldsTypeHasAPublicName(t *testing.T) {
	named := slices.Collect(maps.Values(aliases))
	for name, alias := range aliases {
		for _, field := range exportedFields(alias) {
			inner := field.Type
			for inner.Name() == "" { // a pointer, slice or map
				inner = inner.Elem()
			}
			if strings.Contains(inner.PkgPath(), "/internal/") && !slices.Contains(named, inner) {
				t.Errorf("%s.%s is a %s, which has no public name", name, field.Name, inner)
			}
		}
	}
}

func exportedFields(t reflect.Type) []reflect.StructField {
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	return slices.DeleteFunc(slices.Collect(t.Fields()), func(field reflect.StructField) bool { return !field.IsExported() })
}

func TestEachStatusAndReasonHasAConstant(t *testing.T) {
	var public []string
	for _, group := range parse(t, ".").Consts {
		public = append(public, group.Names...)
	}

	for dir, typeName := range map[string]string{"../internal/registry": "Status", "../internal/fault": "Reason"} {
		types := parse(t, dir).Types
		i := slices.IndexFunc(types, func(declared *doc.Type) bool { return declared.Name == typeName })
		for _, group := range types[i].Consts {
			for _, name := range group.Names {
				if !slices.Contains(public, typeName+name) {
					t.Errorf("there is no chokepoint.%s%s", typeName, name)
				}
			}
		}
	}
}
