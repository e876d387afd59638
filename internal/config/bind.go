package config

import (
	"encoding"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Tree is a parsed TOML or JSON table, before Bind gives it types.
type Tree = map[string]any

// Problem is a fault at one key.
type Problem struct{ Key, Message string }

func (p Problem) Error() string { return p.Key + ": " + p.Message }

// Bind stores a parsed value in the struct at v, by toml tags, and returns
// every unknown key and wrong type. It stands in for the TOML library's own
// binding, which ignores case, reads 30 as 30 ns and drops a scalar given for
// a table. A JSON null is an absent key.
func Bind(value any, key string, v any) []Problem {
	var b binder
	b.bind(value, key, reflect.ValueOf(v).Elem())
	return b.problems
}

type binder struct{ problems []Problem }

func (b *binder) fail(key, format string, args ...any) {
	b.problems = append(b.problems, Problem{key, fmt.Sprintf(format, args...)})
}

func (b *binder) bind(value any, key string, to reflect.Value) {
	if u, ok := to.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := u.UnmarshalText(fmt.Append(nil, value)); err != nil {
			b.fail(key, "%v", err)
		}
		return
	}
	from := reflect.ValueOf(value)
	switch to.Kind() {
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		b.bind(value, key, to.Elem())
	case reflect.Interface:
		if from.IsValid() {
			to.Set(from)
		}
	case reflect.Struct, reflect.Map:
		b.table(value, key, to)
	case reflect.Slice:
		b.list(from, key, to)
	case reflect.String, reflect.Bool:
		if from.Kind() == to.Kind() {
			to.Set(from.Convert(to.Type()))
		} else if to.Kind() == reflect.Bool {
			b.fail(key, "must be true or false")
		} else {
			b.fail(key, "must be text in quotes")
		}
	default:
		b.number(from, key, to)
	}
}

func (b *binder) number(from reflect.Value, key string, to reflect.Value) {
	n := math.NaN()
	if from.CanInt() {
		n = float64(from.Int())
	} else if from.CanFloat() {
		n = from.Float()
	}
	switch {
	case math.IsNaN(n) || n < 0 || n > math.MaxInt32:
		b.fail(key, "must be a number from 0 to %d, without quotes", math.MaxInt32)
	case to.CanFloat():
		to.SetFloat(n)
	case n != math.Trunc(n):
		b.fail(key, "must be a whole number")
	default:
		to.SetInt(int64(n))
	}
}

func (b *binder) list(from reflect.Value, key string, to reflect.Value) {
	if single, ok := to.Addr().Interface().(*OneOrMore); ok && from.Kind() == reflect.String {
		*single = OneOrMore{from.String()}
		return
	}
	if from.Kind() != reflect.Slice {
		b.fail(key, "must be a list in [brackets]")
		return
	}
	to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
	for i := range from.Len() {
		b.bind(from.Index(i).Interface(), fmt.Sprintf("%s[%d]", key, i), to.Index(i))
	}
}

func (b *binder) table(value any, key string, to reflect.Value) {
	tree, ok := value.(Tree)
	if !ok {
		b.fail(key, "must be a table of keys and values")
		return
	}
	if to.Kind() == reflect.Map {
		to.Set(reflect.MakeMap(to.Type()))
	}
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		if to.Kind() == reflect.Map {
			item := reflect.New(to.Type().Elem()).Elem()
			b.bind(tree[name], joinKey(key, name), item)
			to.SetMapIndex(reflect.ValueOf(name), item)
			continue
		}
		names := fieldNames(to.Type())
		if i := slices.Index(names, name); i < 0 || name == "" {
			// A field of no type is there only for the caller to refuse or ignore.
			valid := slices.DeleteFunc(slices.Clone(names), func(s string) bool {
				return s == "" || to.Field(slices.Index(names, s)).Kind() == reflect.Interface
			})
			b.fail(joinKey(key, name), "unknown key; %s", text.Nearest(name, valid))
		} else if tree[name] != nil {
			b.bind(tree[name], joinKey(key, name), to.Field(i))
		}
	}
}

// OneOrMore is a list that may be written as its only item.
type OneOrMore []string

func fieldNames(t reflect.Type) []string {
	names := make([]string, t.NumField())
	for i := range names {
		names[i], _, _ = strings.Cut(t.Field(i).Tag.Get("toml"), ",")
	}
	return names
}

func joinKey(table, name string) string {
	if table == "" {
		return name
	}
	return table + "." + name
}
