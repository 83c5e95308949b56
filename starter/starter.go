// Package starter holds the built-in model and the recipe that trains it.
// Programs get it from [github.com/malkin-project/malkin.Starter].
package starter

import (
	_ "embed"
	"strings"

	"github.com/malkin-project/malkin/internal/model"
)

// Name is the built-in model's name.
const Name = "starter"

//go:embed starter.malkin
var file string

// Load decodes the built-in model.
func Load() (*model.Model, error) { return model.Read(strings.NewReader(file), int64(len(file))) }

// File returns the built-in model's file.
func File() []byte { return []byte(file) }
