package email

import (
	"cmp"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

const (
	// maxText is how much of a message's text is searched for passwords, and maxTextParts in how many of its parts.
	maxText      = 256 << 10
	maxTextParts = 100
	maxWords     = 1000
	maxWordSize  = 64
	// cueReach is how many words after a cue are likelier for it.
	cueReach = 8
)

// wordPatterns are compiled only once a password is needed.
var wordPatterns = sync.OnceValue(func() (p struct{ cue, hidden, inlineTag, tag, ascii, quoted *regexp.Regexp }) {
	p.cue = regexp.MustCompile(`(?i)pass|\bpwd?\b|\bpin\b|code|\bkey\b|kennwort|wachtwoord|contraseña|clave|senha|hasło|heslo|şifre|парол|密码|密碼|パスワード|암호|비밀번호`)
	p.hidden = regexp.MustCompile(`(?is)<style\b.*?</style>|<script\b.*?</script>|<!--.*?-->`)
	p.inlineTag = regexp.MustCompile(`(?i)</?(?:a|b|i|u|em|strong|span|font|code)\b[^<>]*>`)
	p.tag = regexp.MustCompile(`<[^<>]*>`)
	p.ascii = regexp.MustCompile(`[!-~]+`)
	p.quoted = regexp.MustCompile(`["“„«]([^"“”„«»\r\n]+)["”“»]|[:：][ \t]*([^:\r\n]+)`)
	return p
})

// Words returns a function that gives the possible passwords of the message that starts with the next part.
// It does its work when it is first called.
func (r *Reader) Words() func() []string {
	reopen := r.bookmark()
	return sync.OnceValue(func() []string {
		parts := reopen()
		var texts []string
		size := 0
		for i := 0; i < maxTextParts && size < maxText; i++ {
			p, err := parts.Next()
			if err != nil || p.First && i > 0 {
				break
			}
			text := ""
			if p.Role == Content && (p.Type == "" || strings.HasPrefix(p.Type, "text/")) && p.Encoding != UUEncode {
				text = readText(Decode(p.Body, p.Encoding), p.Charset)
			}
			size += len(text)
			if p.Type == "text/html" {
				text = HTMLText(text)
			}
			texts = append(texts, p.Subject, text)
		}
		return Passwords(texts...)
	})
}

// AtMessage reports whether the next part starts a message.
func (r *Reader) AtMessage() bool { return r.upcoming.First && !r.done }

// readText returns the start of a text in UTF-8.
func readText(r io.Reader, charset string) string {
	text, _ := io.ReadAll(toUTF8(io.LimitReader(r, maxText), charset)) // what came before a fault will do
	return string(text)
}

// HTMLText returns what a reader sees of HTML.
func HTMLText(page string) string {
	p := wordPatterns()
	page = p.hidden.ReplaceAllString(page, "")
	// Markup may lie within a word, or be all that parts two words.
	joined := p.tag.ReplaceAllString(p.inlineTag.ReplaceAllString(page, ""), "\n")
	parted := p.tag.ReplaceAllString(page, "\n")
	return html.UnescapeString(joined + "\n" + parted)
}

// Passwords returns the distinct words of some texts, with those first that are likeliest to be a password:
// words that closely follow one like "password", and words with digits.
func Passwords(texts ...string) []string {
	p := wordPatterns()
	scores := map[string]int{}
	var words []string
	add := func(word string, score int) {
		if word == "" || len(word) > maxWordSize {
			return
		}
		if strings.ContainsFunc(word, unicode.IsDigit) {
			score += cueReach / 2
		}
		if len(word) < 4 {
			score -= cueReach / 2
		}
		best, seen := scores[word]
		if !seen {
			words = append(words, word)
		}
		if !seen || score > best {
			scores[word] = score
		}
	}
	for _, text := range texts {
		nearness := 0
		for token := range strings.FieldsSeq(text) {
			isCue := len(token) <= 4*maxWordSize && p.cue.MatchString(token)
			if isCue {
				add(token, nearness)
				nearness = cueReach
			}
			for i, word := range spellings(token) {
				if isCue && p.cue.MatchString(word) {
					add(word, 0)
				} else {
					add(word, nearness-min(i, 1))
				}
			}
			nearness = max(nearness-1, 0)
		}
		for _, match := range p.quoted.FindAllStringSubmatch(text, maxWords) { // a phrase may have spaces
			add(strings.TrimSpace(match[1]+match[2]), 0)
		}
	}
	slices.SortStableFunc(words, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	return slices.Clone(words[:min(len(words), maxWords)])
}

// spellings returns the passwords that a run of characters between spaces may mean.
func spellings(token string) []string {
	if len(token) > 4*maxWordSize {
		return nil
	}
	pieces := []string{token}
	if i := strings.IndexAny(token, ":="); i >= 0 {
		pieces = append(pieces, token[i+1:])
	}
	pieces = append(pieces, wordPatterns().ascii.FindAllString(token, -1)...) // Chinese and Japanese have no spaces
	var all []string
	for _, piece := range pieces {
		bare := strings.TrimFunc(piece, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		all = append(all, strings.Trim(piece, `.,;:"'()[]<>“”„‘’«»`), piece, bare)
	}
	return all
}
