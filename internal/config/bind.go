package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Tree is a parsed TOML or JSON table, before Bind gives it types.
type Tree = map[string]any

// Problem is a fault at one key.
type Problem struct {
	Key string
	Err error
}

func (p Problem) Error() string { return p.Key + ": " + p.Err.Error() }
func (p Problem) Unwrap() error { return p.Err }

// ErrUnknownKey is in the Problem of a key that has no field.
var ErrUnknownKey = errors.New("unknown key")

// OneOrMore is a list that may be written as its only item.
type OneOrMore []string

// Extensible is a struct that accepts some keys for which it has no field.
type Extensible interface {
	ExtraKeys() []string
	// Extra returns a pointer to where the value of an extra key goes.
	Extra(key string) any
}

// Bind stores a parsed value in the struct at v, by toml tags, and returns
// every unknown key and wrong type. It stands in for the TOML library's own
// binding, which ignores case, reads 30 as 30 ns and drops a scalar given for
// a table. A JSON null is an absent key.
func Bind(value any, key string, v any) []Problem {
	var b binder
	b.bind(value, key, reflect.ValueOf(v).Elem())
	if b.isFull() {
		return append(b.problems, Problem{Key: key, Err: errors.New("has too many faults to check them all")})
	}
	return b.problems
}

// maxProblems allows two problems for each task of the largest task file.
const maxProblems = 200_000

type binder struct{ problems []Problem }

func (b *binder) isFull() bool { return len(b.problems) >= maxProblems }

func (b *binder) fail(key string, err error) {
	b.problems = append(b.problems, Problem{Key: key, Err: err})
}

func (b *binder) bind(value any, key string, to reflect.Value) {
	if u, ok := to.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := u.UnmarshalText(fmt.Append(nil, value)); err != nil {
			b.fail(key, err)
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
		b.scalar(from, key, to)
	default:
		b.number(from, key, to)
	}
}

func (b *binder) scalar(from reflect.Value, key string, to reflect.Value) {
	switch to.Kind() {
	case from.Kind():
		to.Set(from.Convert(to.Type()))
	case reflect.Bool:
		b.fail(key, errors.New("must be true or false"))
	default:
		b.fail(key, errors.New("must be text in quotes"))
	}
}

func (b *binder) number(from reflect.Value, key string, to reflect.Value) {
	n := math.NaN()
	switch {
	case from.CanInt():
		n = float64(from.Int())
	case from.CanFloat():
		n = from.Float()
	}

	switch {
	case math.IsNaN(n) || n < 0 || n > math.MaxInt32:
		b.fail(key, fmt.Errorf("must be a number from 0 to %d, without quotes", math.MaxInt32))
	case to.CanFloat():
		to.SetFloat(n)
	case n != math.Trunc(n):
		b.fail(key, errors.New("must be a whole number"))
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
		b.fail(key, errors.New("must be a list in [brackets]"))
		return
	}

	to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
	for i := 0; i < from.Len() && !b.isFull(); i++ {
		b.bind(from.Index(i).Interface(), fmt.Sprintf("%s[%d]", key, i), to.Index(i))
	}
}

func (b *binder) table(value any, key string, to reflect.Value) {
	tree, ok := value.(Tree)
	if !ok {
		b.fail(key, errors.New("must be a table of keys and values"))
		return
	}

	if to.Kind() == reflect.Map {
		b.entries(tree, key, to)
		return
	}
	b.fields(tree, key, to)
}

func (b *binder) entries(tree Tree, key string, to reflect.Value) {
	to.Set(reflect.MakeMap(to.Type()))
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		if b.isFull() {
			return
		}
		item := reflect.New(to.Type().Elem()).Elem()
		b.bind(tree[name], joinKey(key, name), item)
		to.SetMapIndex(reflect.ValueOf(name), item)
	}
}

func (b *binder) fields(tree Tree, key string, to reflect.Value) {
	own := fieldKeys(to.Type())
	var extra []string
	extensible, isExtensible := to.Addr().Interface().(Extensible)
	if isExtensible {
		extra = extensible.ExtraKeys()
	}

	for _, name := range slices.Sorted(maps.Keys(tree)) {
		if b.isFull() {
			return
		}
		field := slices.Index(own, name)
		hasField := field >= 0 && name != ""

		switch {
		case !hasField && !slices.Contains(extra, name):
			valid := slices.Concat(usefulKeys(to.Type()), extra)
			b.fail(joinKey(key, name), fault.Try(ErrUnknownKey, "%s", text.Nearest(name, valid)))
		case tree[name] == nil:
		case hasField:
			value := spellOut(tree[name], to.Type().Field(field).Tag)
			b.bind(value, joinKey(key, name), to.Field(field))
		default:
			b.bind(tree[name], joinKey(key, name), reflect.ValueOf(extensible.Extra(name)).Elem())
		}
	}
}

// spellOut expands a single value into a table, with that value at each key that the field's shorthand tag lists.
func spellOut(value any, tag reflect.StructTag) any {
	keys, hasShorthand := tag.Lookup("shorthand")
	if _, isTable := value.(Tree); isTable || !hasShorthand {
		return value
	}

	tree := Tree{}
	for key := range strings.SplitSeq(keys, ",") {
		tree[key] = value
	}
	return tree
}

// fieldKeys returns the TOML key of each field, or "" for a field without a key.
func fieldKeys(t reflect.Type) []string {
	keys := make([]string, t.NumField())
	for i := range keys {
		keys[i], _, _ = strings.Cut(t.Field(i).Tag.Get("toml"), ",")
	}
	return keys
}

// usefulKeys returns the keys worth suggesting. It leaves out fields of type any, which exist only for the
// caller to refuse or ignore.
func usefulKeys(t reflect.Type) []string {
	var useful []string
	for i, key := range fieldKeys(t) {
		if key != "" && t.Field(i).Type.Kind() != reflect.Interface {
			useful = append(useful, key)
		}
	}
	return useful
}

func joinKey(table, name string) string {
	if table == "" {
		return name
	}
	return table + "." + name
}
