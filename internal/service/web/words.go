package web

import (
	"html/template"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/malkin-project/malkin/internal/service/store"
)

// wording has the functions that the pages add to those of the reports.
var wording = template.FuncMap{
	"sentence": sentence,
	"count":    func(n int) string { return humanize.Comma(int64(n)) },
}

// sentence makes a sentence of an error's message, without the kind of error that the status already gives.
func sentence(message string) string {
	for _, kind := range []error{store.ErrNotFound, store.ErrConflict, store.ErrInvalid} {
		message = strings.TrimPrefix(message, kind.Error()+": ")
	}
	if message == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(message)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(message[size:], ".") + "."
}
