package model

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/malkin-project/malkin/internal/table"
)

// Threats maps families to threat types. Names match without regard to case or punctuation.
type Threats map[string]string

// knownThreats has the facts of the ConvNeXt-Swin paper's Table 2, with MaleVis's spellings
// beside its own, and the starter model's families, which their source files all call backdoors.
var knownThreats = map[string]string{
	"dialer":   "Adialer.C Dialplatform.B Instantaccess",
	"backdoor": "Agent.FYI Rbot!gen Bifrose BlackHole Bredolab DsBot Gbot Hupigon Poison",
	"worm":     "Allaple.A Allaple.L Autorun.K Autorun.PU VB.AT Yuner.A Fasong",
	"trojan": "Alueron.gen!J C2LOP.P C2LOP.gen!g Malex.gen!J Skintrim.N Androm Dinwod Dinwod!rfn Expiro-H Expiro Injector " +
		"Regrun.A Regrun Snarasite.D!tr Snarasite Stantinko VBKrypt Vilsel",
	"downloader":                       "Dontovo.A Obfuscator.AD Swizzor.gen!E Swizzor.gen!I Wintrim.BX Neshta",
	"rogue":                            "Fakerean",
	"password stealer":                 "Lolyda.AA1 Lolyda.AA2 Lolyda.AA3 Lolyda.AT",
	"adware":                           "Adposhel MultiPlug",
	"potentially unwanted application": "Amonetize BrowseFox Elex",
	"suspicious behaviour":             "InstallCore.C InstallCore Neoreklami",
	"dropper":                          "Sality",
	"virus":                            "VBA/Hilium.A VBA",
}

// KnownThreats returns the built-in table.
func KnownThreats() Threats {
	t := Threats{}
	for kind, families := range knownThreats {
		for family := range strings.FieldsSeq(families) {
			t[table.Key(family)] = kind
		}
	}
	return t
}

// LoadThreats reads a CSV file with the columns family and type.
func LoadThreats(path string) (Threats, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	threats := Threats{}
	t, err := table.Open(f, nil, table.Column{Names: []string{"family", "label", "class"}}, table.Column{Names: []string{"type", "threat", "threattype"}})
	if err == nil {
		err = t.Each(func(row table.Row) error {
			if !utf8.ValidString(row.Values[0] + row.Values[1]) {
				return errors.New("it is not UTF-8 text; save the file as CSV UTF-8")
			}
			return threats.add(row.Values[0], table.Label(row.Values[1]))
		})
	}
	if err == nil && strings.Join(slices.Collect(maps.Values(threats)), "") == "" {
		err = errors.New("it gives no family a type")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return threats, nil
}

func (t Threats) add(family, kind string) error {
	key := table.Key(family)
	switch earlier := t[key]; {
	case key == "" && kind != "":
		return fmt.Errorf("it has the type %q but no family", kind)
	case key == "":
	case earlier == "":
		t[key] = kind
	case kind != "" && !strings.EqualFold(earlier, kind):
		return fmt.Errorf("%s is %q here, but %q above", family, kind, earlier)
	}
	return nil
}

// Apply gives each family that the table knows its type.
func (t Threats) Apply(classes []Class) {
	for i, class := range classes {
		_, bare, _ := strings.Cut(class.Name, "/") // of a class kept apart by set
		for _, name := range []string{bare, class.Name} {
			if kind, ok := t[table.Key(name)]; ok && name != "" && class.Role == Family {
				classes[i].Type = kind
			}
		}
	}
}
