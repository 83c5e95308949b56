// Package result defines the document that Malkin gives for each file. The
// terminal, JSON, CSV, the HTTP API and the web page all show this one type.
package result

import (
	_ "embed"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"
)

// Version is the value of [Result.Schema]. Fields may be added without changing it.
const Version = 1

// JSONSchema describes a [Result] in JSON Schema, draft 2020-12.
//
//go:embed schema.json
var JSONSchema string

// Status says how much of a file was scanned.
type Status string

// The statuses. Only OK and Partial come with a [Family].
const (
	OK         Status = "ok"
	Partial    Status = "partial" // a container whose own bytes were classified, but not all of its members
	Empty      Status = "empty"
	TooSmall   Status = "too_small"
	TooLarge   Status = "too_large"
	Encrypted  Status = "encrypted"
	Unreadable Status = "unreadable"
)

// Complete reports whether all of a file was seen. An empty or tiny file has no verdict, but nothing of it is left unseen.
func (s Status) Complete() bool { return s == OK || s == Empty || s == TooSmall }

// The verdicts that name no family.
const (
	Unknown = "unknown"
	Benign  = "benign"
)

// Action is what should happen to a file.
type Action string

// The actions.
const (
	Pass       Action = "pass"
	Review     Action = "review"
	Quarantine Action = "quarantine"
)

// Result is the outcome for one file or archive member.
type Result struct {
	Schema int `json:"schema"`
	// Path joins an archive and its member with "!". Bytes that are not UTF-8 are written as \xNN.
	Path string `json:"path"`
	// PathHex is the exact path, given only where Path had to be escaped.
	PathHex string `json:"path_hex,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
	Size    int64  `json:"size"`
	// Name is the file's own name, without folders and archives. Path cannot be split for it, since a name may hold "!".
	Name string `json:"name,omitempty"`
	// ParentSHA256 is the hash of the container that a member lies directly in.
	ParentSHA256 string `json:"parent_sha256,omitempty"`
	// ScannedAt is when the scan of the file began, to the second.
	ScannedAt time.Time `json:"scanned_at,omitzero"`
	// FileKind says in a few words what the content is, such as "PE DLL, x86-64" or "pdf". It is for people to read.
	FileKind string `json:"file_kind,omitempty"`
	// CommandLine is what a Windows shortcut runs. It is not defanged.
	CommandLine string `json:"command_line,omitempty"`
	// MisleadingName is set if one of the Warnings is about the file's name. It changes no verdict or action.
	MisleadingName bool       `json:"misleading_name,omitempty"`
	Status         Status     `json:"status"`
	Error          string     `json:"error,omitempty"`
	Warnings       []string   `json:"warnings,omitempty"`
	Family         *Family    `json:"family,omitempty"`
	Behaviour      *Behaviour `json:"behaviour,omitempty"`
	Action         Action     `json:"action"`
	ActionReason   string     `json:"action_reason,omitempty"`
	// Package is set for a container that is a thing in its own right, such as a program or a document.
	Package bool `json:"package,omitempty"`
	// Lead is the path of the member that a container takes its action and verdict from.
	Lead  string `json:"lead,omitempty"`
	Facts *Facts `json:"facts,omitempty"`
}

// New returns the result of a file about which nothing is known yet.
func New(path string, size int64) *Result {
	r := &Result{Schema: Version, Size: size, Status: OK, Action: Review}
	r.ScannedAt = time.Now().UTC().Truncate(time.Second)
	r.SetPath(path)
	return r
}

// SetPath sets Path and Name, and PathHex where it is needed.
func (r *Result) SetPath(path string) {
	r.Path, r.PathHex = Escape(path), ""
	_, name := filepath.Split(path)
	r.Name = Escape(name)
	if r.Path != path {
		r.PathHex = hex.EncodeToString([]byte(path))
	}
}

// Escape writes the bytes of s that are not UTF-8 as \xNN. JSON would turn them all into one character.
func Escape(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && n == 1 {
			fmt.Fprintf(&b, `\x%02x`, s[0])
		} else {
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	return b.String()
}

// Fail records why the file, or a part of it, has no verdict.
func (r *Result) Fail(status Status, cause error) {
	r.Status, r.Error = status, Escape(cause.Error())
	if status != Partial {
		r.Family = nil
	}
}

// Allow passes a file whose hash is on an allow-list.
func (r *Result) Allow() { r.Action, r.ActionReason = Pass, "its hash is on the allow-list" }

// Named reports whether the verdict is a malware family.
func (r *Result) Named() bool {
	return r.Family != nil && r.Family.Verdict != Unknown && r.Family.Verdict != Benign
}

// Family is a model's answer.
type Family struct {
	// Verdict is a family, Benign or Unknown.
	Verdict string `json:"verdict"`
	// Best is the most probable class, whatever the verdict.
	Best string `json:"best"`
	// Confidence is the calibrated probability of Best.
	Confidence float64 `json:"confidence"`
	Reason     string  `json:"reason"`
	// Type is the threat type of the family that Verdict names, where one is known.
	Type string `json:"type,omitempty"`
	// Distance is how far the file lies from what Best was trained on. Above 1, the verdict is Unknown.
	Distance float64 `json:"distance"`
	// Evidence is the share that the file holds of what sets a known sample of Best apart, for a model with an index.
	Evidence *float64 `json:"evidence,omitempty"`
	// Nearest cites the known samples that are most like the file.
	Nearest []KnownSample `json:"nearest,omitempty"`
	// Probabilities has every class or, of more than 32, the ten most probable.
	Probabilities map[string]float64 `json:"probabilities"`
	// Votes holds each branch's answer, for a model with more than one.
	Votes []BranchVote `json:"votes,omitempty"`
	// Gate holds the weight that the hybrid gave each backbone.
	Gate map[string]float64 `json:"gate,omitempty"`
	// AnsweredBy is "small" or "full" for a model with a cascade.
	AnsweredBy string `json:"answered_by,omitempty"`
	// Model is the model's name, "@", and the start of its digest.
	Model string `json:"model"`
	// Bound is given with a named family, by a model whose false positives were measured.
	Bound *Bound `json:"bound,omitempty"`
}

// Withhold turns the verdict into Unknown, and leaves the best guess.
func (f *Family) Withhold(reason string) {
	f.Verdict = Unknown
	f.Reason = reason
	f.Type = ""
	f.Bound = nil
}

// Quarantines reports whether f names a family, with a confidence for which false positives were measured.
func (f *Family) Quarantines() bool { return f != nil && f.Bound != nil && f.Bound.Met }

// Bound is how often a model names clean files.
type Bound struct {
	// Threshold is the confidence from which the bound holds, and Met is set if this verdict reaches it.
	Threshold float64 `json:"threshold"`
	Met       bool    `json:"met"`
	// FalsePositiveRate is the highest rate that is consistent with the CleanFiles tested, at 95% confidence.
	FalsePositiveRate float64 `json:"false_positive_rate"`
	CleanFiles        int     `json:"clean_files"`
}

// KnownSample is a known sample that a file is like.
type KnownSample struct {
	// SHA256 is the sample's hash. One that was given as views has a digest of those instead.
	SHA256 string `json:"sha256,omitempty"`
	Views  string `json:"views,omitempty"`
	Label  string `json:"label"`
	// Similarity is from 0 to 1.
	Similarity float64 `json:"similarity"`
}

// BranchVote is one network's part in a soft vote.
type BranchVote struct {
	Branch     string  `json:"branch"`
	Best       string  `json:"best"`
	Confidence float64 `json:"confidence"`
	Weight     float64 `json:"weight"`
}

// Behaviour is the LLM ensemble's answer. Its labels have no "benign".
type Behaviour struct {
	Label string `json:"label"`
	// Stage is the step of the vote that decided.
	Stage string `json:"stage"`
	// Meaning states what the label does and does not say.
	Meaning string `json:"meaning"`
	Votes   []Vote `json:"votes"`
	// Truncated is set when the sample did not fit the budget of the prompt.
	Truncated bool `json:"truncated,omitempty"`
	// AddressesModel is set when the sample holds text that seems meant for a language model.
	AddressesModel bool `json:"addresses_model,omitempty"`
}

// Vote is one language model's answer.
type Vote struct {
	Voter  string  `json:"voter"`
	Weight float64 `json:"weight"`
	// Status is "voted", "abstained" or "not_needed".
	Status string `json:"status"`
	Label  string `json:"label,omitempty"`
	// Reason says why the voter abstained.
	Reason string `json:"reason,omitempty"`
	// Failed marks an abstention because the service gave no answer at all.
	Failed       bool  `json:"failed,omitempty"`
	Cached       bool  `json:"cached,omitempty"`
	InputTokens  int64 `json:"input_tokens,omitempty"`
	OutputTokens int64 `json:"output_tokens,omitempty"`
}
