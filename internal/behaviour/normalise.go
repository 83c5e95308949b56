package behaviour

import (
	"encoding/json"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

var (
	thinking = regexp.MustCompile(`(?s)^.*</think>`)
	refusal  = regexp.MustCompile(`(?i)\b(sorry|can(no|['’])t|unable to|won['’]t|will not)\b`)
	negation = regexp.MustCompile(`(?i)\b(not|no|neither|never|benign|clean|harmless|unknown|unclear)\b|n['’]t\b`)
)

// maxAnswerWords is the longest answer that is a label and not an essay in which one happens to occur.
const maxAnswerWords = 40

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
}

var phrases = sync.OnceValue(func() map[string]Label {
	phrases := map[string]Label{}
	for i, k := range Kinds() {
		for _, phrase := range append([]string{k.Name}, k.Synonyms...) {
			phrases[strings.ToLower(phrase)] = Label(i)
		}
	}
	return phrases
})

// Normalise maps an answer to a label, or says why it is an abstention.
func Normalise(answer string) (label Label, reason string) {
	answer = thinking.ReplaceAllString(answer, "")
	if from, to := strings.Index(answer, "{"), strings.LastIndex(answer, "}"); from >= 0 && to > from {
		var object struct{ Label *string }
		if json.Unmarshal([]byte(answer[from:to+1]), &object) == nil && object.Label != nil {
			answer = *object.Label
		}
	}
	const longestPhrase = 3
	label, rest := Abstained, words(answer)
	switch {
	case len(rest) == 0:
		return Abstained, "the answer was empty"
	case refusal.MatchString(answer):
		return Abstained, "the model refused"
	case len(rest) > maxAnswerWords || negation.MatchString(answer):
		return Abstained, "the answer is not a plain label"
	}
	for len(rest) > 0 {
		n := min(longestPhrase, len(rest))
		found, ok := phrases()[strings.Join(rest[:n], " ")]
		for ; !ok && n > 1; found, ok = phrases()[strings.Join(rest[:n], " ")] {
			n--
		}
		if rest = rest[n:]; ok && label != Abstained && found != label {
			return Abstained, "the answer is ambiguous: it names more than one label"
		} else if ok {
			label = found
		}
	}
	if label == Abstained {
		return Abstained, "the answer names none of the labels"
	}
	return label, ""
}
