package store

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/mtibben/confusables"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// systemNames are the actors under which the service itself writes in the audit log.
var systemNames = []string{"malkin", "system", "gate", "schedule", "operator", "watcher"}

// isFaint reports whether a character is blank, invisible or an accent.
func isFaint(r rune) bool {
	const brailleBlank, firstAccent, lastAccent = '\u2800', '\u0300', '\u036f'
	if r == brailleBlank || firstAccent <= r && r <= lastAccent {
		return true
	}
	return unicode.In(r, unicode.White_Space, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// appearance reduces a name to what the eye takes from it, by way of its skeleton in Unicode's UTS #39.
func appearance(name string) string {
	folded := cases.Fold().String(confusables.Skeleton(name))
	return strings.Map(func(r rune) rune {
		switch {
		case isFaint(r):
			return -1
		case r == 'i': // the skeleton of I is l
			return 'l'
		}
		return r
	}, confusables.Skeleton(norm.NFKD.String(folded)))
}

// lookAlike reports whether one name can be taken for another.
// A letter and its capital may resemble different letters, so it compares them as written and in lower case.
func lookAlike(a, b string) bool {
	return appearance(a) == appearance(b) || appearance(cases.Fold().String(a)) == appearance(cases.Fold().String(b))
}

// PassesForSystem reports whether the caller's name can be taken for one of the service's own.
func (c Caller) PassesForSystem() bool {
	for _, name := range systemNames {
		if lookAlike(c.Name, name) {
			return true
		}
	}
	return false
}

// checkNewName refuses a name that could be taken for the service, or for the holder of another token.
func checkNewName(c Caller, holders []string) error {
	if !isValidName(c.Name) || strings.Join(strings.Fields(c.Name), " ") != c.Name {
		return fmt.Errorf("%w: a token's name is up to 100 visible characters, starts with a letter or a digit, and has spaces only singly between words", ErrInvalid)
	}
	if c.PassesForSystem() {
		return fmt.Errorf("%w: the name %q could be taken for the service itself, which acts as %s; choose another name", ErrInvalid, c.Name, strings.Join(systemNames, ", "))
	}
	if c.Name != firstName { // which MALKIN_TOKEN may bring back at any start
		holders = append(holders, firstName)
	}
	for _, holder := range holders {
		if holder == c.Name {
			return fmt.Errorf("%w: a token has that name", ErrConflict)
		}
		if lookAlike(holder, c.Name) {
			return fmt.Errorf("%w: the name %q could be taken for the token %q; choose another name", ErrConflict, c.Name, holder)
		}
	}
	return nil
}
