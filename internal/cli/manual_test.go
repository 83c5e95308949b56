package cli

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

const repository = "../.."

// A page is what the tests need of a Markdown file.
type page struct {
	anchors, links []string
	// code holds the inline code, and the lines of the shell blocks that are not output.
	code []string
}

func manualPages() []string {
	return append(kit.Must(filepath.Glob(repository+"/docs/*.md")), repository+"/README.md")
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

// anchorOf returns the anchor that GitHub gives a heading.
func anchorOf(heading string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func readPage(path string) (p page) {
	source := kit.Must(os.ReadFile(path))
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	kit.Check(ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Heading:
			p.anchors = append(p.anchors, anchorOf(string(n.Lines().Value(source))))
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.CodeSpan:
			p.code = append(p.code, string(n.FirstChild().(*ast.Text).Value(source)))
		case *ast.FencedCodeBlock:
			language := string(n.Language(source))
			joined := strings.ReplaceAll(string(n.Lines().Value(source)), "\\\n", " ")
			for line := range strings.Lines(joined) {
				if language == "sh" || language == "console" && strings.HasPrefix(line, "$ ") {
					p.code = append(p.code, line)
				}
			}
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	checked := 0
	for _, path := range append(manualPages(), repository+"/CHANGELOG.md") {
		for _, link := range readPage(path).links {
			address := kit.Must(url.Parse(link))
			if address.IsAbs() {
				continue
			}
			checked++
			target := path
			if address.Path != "" {
				target = filepath.Join(filepath.Dir(path), address.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", path, link)
			} else if address.Fragment != "" && !slices.Contains(readPage(target).anchors, address.Fragment) {
				t.Errorf("%s links to %s, and that page has no such heading", path, link)
			}
		}
	}
	if checked == 0 {
		t.Error("no link was found")
	}
}

// malkinCommand matches a call of malkin at the start of a line or after a pipe, and gives its arguments.
var malkinCommand = regexp.MustCompile(`(?:^|^\$ |\| )(?:bin/)?malkin(?:-gpu)? ([^|>#;&]+)`)

func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	root := (&app{console: &console{}}).rootCommand()
	root.InitDefaultCompletionCmd()
	checked := 0
	for _, path := range manualPages() {
		for _, line := range readPage(path).code {
			for _, call := range malkinCommand.FindAllStringSubmatch(line, -1) {
				checked++
				for _, word := range unknownWords(root, strings.Fields(call[1])) {
					t.Errorf("%s: there is no %s, in: malkin %s", path, word, call[1])
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no command was found")
	}
}

// unknownWords returns the subcommand or the flags among the arguments that malkin does not have.
func unknownWords(root *cobra.Command, args []string) (unknown []string) {
	command, rest, err := root.Find(args)
	if err != nil {
		return args[:1]
	}
	if command.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		return rest[:1]
	}
	command.InitDefaultHelpFlag() // which also brings in the parents' flags
	for _, word := range rest {
		flag, _, _ := strings.Cut(word, "=")
		isLong := strings.HasPrefix(flag, "--")
		isShort := len(flag) == 2 && flag[0] == '-'
		if isLong && command.Flags().Lookup(flag[2:]) == nil || isShort && command.Flags().ShorthandLookup(flag[1:]) == nil {
			unknown = append(unknown, flag)
		}
	}
	return unknown
}
