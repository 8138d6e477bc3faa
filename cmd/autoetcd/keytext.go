package main

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// keyText shows any bytes as one word of plain text: as they are if that is safe, and else quoted as in Go.
func keyText(key string) string {
	plain := key != "" && utf8.ValidString(key) && !strings.ContainsFunc(key, func(r rune) bool { return r == ' ' || r == '"' || !strconv.IsPrint(r) })
	if plain {
		return key
	}
	return strconv.Quote(key)
}

// keyFrom reads what keyText shows. Any other text stands for itself.
func keyFrom(text string) string {
	if key, err := strconv.Unquote(text); err == nil && text[0] == '"' {
		return key
	}
	return text
}
