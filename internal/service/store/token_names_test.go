package store

import (
	"errors"
	"testing"
)

func TestNoNamePassesForAnother(t *testing.T) {
	for want, names := range map[error][]string{
		ErrInvalid: {
			"gate", "Gate", "GATE", "g ate", "gate ", " gate", "g\u0430te", "GA\u0422\u0415", "ｇａｔｅ", "gate\u3164", "gate\ufe0f", "ga\u200bte",
			"gate\u2800", "gáte", "maIkin", "rnalkin", "MALKIN", "0perator", "Schedule", "watcher", "bob  smith", "",
		},
		ErrConflict: {"alice", "Alice", "ALICE", "aIice", "a1ice", "\u0430lice", "al ice", "Admin", "\u0410D\u041cIN", "СЧЁТ", "mailgateway"},
		nil:         {"admin", "bob", "alice 2", "gateway", "José", "Мария", "田中", "alice@example.org"},
	} {
		for _, name := range names {
			if err := checkNewName(Caller{Name: name}, []string{"alice", "счёт", "mail gateway"}); !errors.Is(err, want) {
				t.Errorf("%q: %v, want %v", name, err, want)
			}
		}
	}
}
