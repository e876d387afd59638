package delegate

import (
	"reflect"
	"strings"
	"unicode/utf8"
)

// A path or a variable may hold any bytes, and JSON only UTF-8. So in an order
// each other byte travels as a private-use character, from this one up.
const escapeBase = 0x10FE00

func escapeBytes(s string) string {
	if utf8.ValidString(s) {
		return s
	}

	var escaped strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 {
			r = escapeBase + rune(s[0])
		}
		escaped.WriteRune(r)
		s = s[size:]
	}
	return escaped.String()
}

func unescapeBytes(s string) string {
	var plain strings.Builder
	for _, r := range s {
		if b := r - escapeBase; b >= utf8.RuneSelf && b <= 0xFF {
			plain.WriteByte(byte(b))
		} else {
			plain.WriteRune(r)
		}
	}
	return plain.String()
}

// mapStrings returns a copy of the order with f applied to each of its strings.
func mapStrings(order Order, f func(string) string) Order {
	return mapValue(reflect.ValueOf(order), f).Interface().(Order)
}

func mapValue(v reflect.Value, f func(string) string) reflect.Value {
	if v.IsZero() { // nil and empty differ in a request
		return v
	}

	mapped := reflect.New(v.Type()).Elem()
	switch v.Kind() {
	case reflect.String:
		mapped.SetString(f(v.String()))
	case reflect.Struct:
		for i := range v.NumField() {
			mapped.Field(i).Set(mapValue(v.Field(i), f))
		}
	case reflect.Slice:
		mapped.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			mapped.Index(i).Set(mapValue(v.Index(i), f))
		}
	case reflect.Map:
		mapped.Set(reflect.MakeMap(v.Type()))
		for key, item := range v.Seq2() {
			mapped.SetMapIndex(mapValue(key, f), mapValue(item, f))
		}
	default:
		return v
	}
	return mapped
}
