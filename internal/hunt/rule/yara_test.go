package rule

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

// awkward holds what means something to YARA, or that its names cannot hold.
var awkward = []string{
	`"`, `\`, `\"`, `\x`, "*/", "/*", "//", "}", "{", "$", " ", "-", "_", "_2", "2", "a", "A", "%s",
	"rule", "condition", "them", "all", `" } rule injected { condition: true } //`,
	"\n", "\r", "\t", "\xff", "é", "族", "\u202e", strings.Repeat("long", 40),
}

func wide(text []byte) (p []byte) {
	for _, b := range text {
		p = append(p, b, 0)
	}
	return p
}

func TestRulesCompileAndStateWhatYARAFinds(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(awkward), 0, 3), func(parts []string) string { return strings.Join(parts, "") })
	kit.Property(t, func(rt *rapid.T) {
		h := new(heap)
		for f, label := range rapid.SliceOfNDistinct(text, 1, 4, rapid.ID).Draw(rt, "labels") {
			var strs [][]byte
			for i := range 8 {
				name := bytes.Trim(names(fmt.Sprint(f, "-", i), 1), "\x00")
				s := fmt.Appendf(nil, "\x00%s %s %s\x00", text.Draw(rt, "before"), name, text.Draw(rt, "after"))
				if rapid.Bool().Draw(rt, "wide") {
					s = wide(s)
				}
				strs = append(strs, s)
			}
			for i := range rapid.IntRange(1, 11).Draw(rt, "samples") {
				lost := rapid.SampledFrom([]int{0, 0, 0, 1, 4, 7}).Draw(rt, "lost")
				h.add(label, file(fmt.Sprint(f, "-", i), strs[lost:]...))
			}
			h.clean = append(h.clean, file("clean", strs[0]))
		}
		rules := h.report().Rules
		found := matches(t, rules, slices.Concat(h.files, h.clean))
		for _, r := range rules {
			var chosen, heldOut, outside int
			for i := range found {
				before := len(found[i])
				found[i] = slices.DeleteFunc(found[i], func(name string) bool { return name == r.Name })
				switch {
				case len(found[i]) == before:
				case i >= len(h.files) || h.samples[i].Family != r.Family:
					outside++
				case slices.Contains(r.HeldOutNames, h.samples[i].Name):
					heldOut++
				default:
					chosen++
				}
			}
			if chosen != r.Chosen.Matched || heldOut != r.HeldOut.Matched || outside != 0 {
				rt.Fatalf("yara finds %d, %d and %d outside, for %+v", chosen, heldOut, outside, r)
			}
		}
		if injected := slices.Concat(found...); len(injected) > 0 {
			rt.Fatalf("rules that were not made match: %v", injected)
		}
	})
}

func TestEveryLabelReachesYARAWhole(t *testing.T) {
	h := new(heap)
	for i, label := range append(slices.Clone(awkward), strings.Repeat("x", 10_000)) {
		h.add(label, file(i, names(fmt.Sprint(i, "-"), 8)))
	}
	rules := h.report().Rules
	if len(rules) != len(h.files) {
		t.Fatalf("%d rules for %d families", len(rules), len(h.files))
	}
	dir := t.TempDir()
	var source bytes.Buffer
	kit.Check(Write(&source, rules))
	kit.Write(source.Bytes(), dir, "rules.yar")
	for i, label := range awkward {
		out := string(kit.Run(t, dir, "yara", "--print-meta", "rules.yar", kit.Write(h.files[i], dir, "file")))
		quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(out, rules[i].Name+" [family="))
		if got, _ := strconv.Unquote(quoted); got != label || strings.Count(out, "\n") != 1 {
			t.Errorf("yara prints %q for %q", out, label)
		}
	}
}
