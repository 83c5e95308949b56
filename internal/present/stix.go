package present

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"uuid"

	"github.com/malkin-project/malkin/internal/safetext"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/result"
)

// stixObject is an object of STIX 2.1.
type stixObject map[string]any

// stixTime has the milliseconds that "created" and "modified" need.
const stixTime = "2006-01-02T15:04:05.000Z"

var stixHashNames = map[string]string{"sha256": "SHA-256", "sha1": "SHA-1", "md5": "MD5", "ssdeep": "SSDEEP", "tlsh": "TLSH"}

// newObservable completes an object. Its identifier is random: ones made from the content would repeat
// within a bundle, unless all were remembered.
func newObservable(kind string, o stixObject) stixObject {
	o["type"] = kind
	o["spec_version"] = "2.1"
	o["id"] = kind + "--" + uuid.NewV4().String()
	return o
}

func (o stixObject) id() string { return fmt.Sprint(o["id"]) }

// A stixBundle writes a scan as one bundle: each file with its analysis, and each family once.
type stixBundle struct {
	exportWriter
	created string
	// families holds the identifier of each family that has been written.
	families map[string]string
}

func newSTIXBundle(w io.Writer) *stixBundle {
	opening := fmt.Sprintf(`{"type":"bundle","id":"bundle--%s","objects":[`, uuid.NewV4())
	return &stixBundle{exportWriter{w: w, opening: opening}, time.Now().UTC().Format(stixTime), map[string]string{}}
}

// newStatement completes an object that has a time of creation.
func (b *stixBundle) newStatement(kind string, o stixObject) stixObject {
	o["created"] = b.created
	o["modified"] = b.created
	return newObservable(kind, o)
}

func (b *stixBundle) newRelationship(source stixObject, relationship, target string) stixObject {
	return b.newStatement("relationship", stixObject{"source_ref": source.id(), "relationship_type": relationship, "target_ref": target})
}

func (b *stixBundle) Write(a scan.Answer) error {
	file := b.newFile(a)
	analysis := b.newAnalysis(a, file)
	objects := []any{file}
	var found []string
	mention := func(kind string, values []string) {
		for _, value := range values {
			o := newObservable(kind, stixObject{"value": value})
			found = append(found, o.id())
			objects = append(objects, o)
		}
	}
	x := exportedFacts(a.Result)
	mention("url", x.URLs)
	mention("ipv4-addr", x.Addresses)
	if found != nil {
		analysis["analysis_sco_refs"] = found
	}
	objects = append(objects, analysis)
	if lines := remarks(a.Result); lines != nil {
		note := stixObject{"content": strings.Join(lines, "\n"), "object_refs": []string{file.id()}}
		objects = append(objects, b.newStatement("note", note))
	}
	return b.add(append(objects, b.linkToFamily(a, analysis)...)...)
}

func (b *stixBundle) newFile(a scan.Answer) stixObject {
	file := newObservable("file", stixObject{"name": cmp.Or(exportedName(a.Result), "-"), "size": a.Size})
	digests := map[string]string{}
	for _, hash := range hashes(a.Result) {
		if hash.name == "tlsh" {
			hash.value = strings.TrimPrefix(hash.value, "T1") // STIX defines it without the version
		}
		if name := stixHashNames[hash.name]; name != "" {
			digests[name] = hash.value
		}
	}
	if len(digests) > 0 {
		file["hashes"] = digests
	}
	x := exportedFacts(a.Result)
	if x.Type != "" {
		file["mime_type"] = x.Type
	}
	extensions := stixObject{}
	if members := b.nest(file.id(), a.Depth); len(members) > 0 {
		extensions["archive-ext"] = stixObject{"contains_refs": members}
	}
	if x.Imphash != "" {
		peType := "exe"
		if x.DLL {
			peType = "dll"
		}
		extensions["windows-pebinary-ext"] = stixObject{"pe_type": peType, "imphash": x.Imphash}
	}
	if len(extensions) > 0 {
		file["extensions"] = extensions
	}
	return file
}

func (b *stixBundle) newAnalysis(a scan.Answer, file stixObject) stixObject {
	analysis := b.newStatement("malware-analysis", stixObject{
		"product":          "malkin",
		"sample_ref":       file.id(),
		"analysis_started": a.ScannedAt.UTC().Format(stixTime),
		"result":           "unknown",
	})
	switch {
	case a.Action == result.Quarantine:
		analysis["result"] = "malicious"
	case a.Action == result.Pass:
		analysis["result"] = "benign"
	case a.Outcome.Named():
		analysis["result"] = "suspicious"
	}
	if a.Family != nil {
		analysis["analysis_definition_version"] = a.Family.Model
	}
	if a.Outcome.Named() {
		analysis["result_name"] = safetext.Line(a.Outcome.Family)
		analysis["confidence"] = min(int(100*orZero(a.Family).Confidence), 99)
	}
	return analysis
}

// linkToFamily returns the objects that tie a named file to its family.
func (b *stixBundle) linkToFamily(a scan.Answer, analysis stixObject) (objects []any) {
	name := safetext.Line(ownFamily(a))
	if name == "" {
		return nil
	}
	if b.families[name] == "" {
		family := b.newStatement("malware", stixObject{"name": name, "is_family": true})
		b.families[name] = family.id()
		objects = append(objects, family)
	}
	objects = append(objects, b.newRelationship(analysis, "static-analysis-of", b.families[name]))
	if !fitForDetection(a) {
		return objects
	}
	indicator := b.newStatement("indicator", stixObject{
		"name":            name,
		"description":     "A file that Malkin named to the family " + name + ".",
		"indicator_types": []string{"malicious-activity"},
		"pattern":         "[file:hashes.'SHA-256' = '" + a.SHA256 + "']",
		"pattern_type":    "stix",
		"valid_from":      b.created,
	})
	return append(objects, indicator, b.newRelationship(indicator, "indicates", b.families[name]))
}

// Close names the scanner, so that even the bundle of an empty scan has the object that a list needs.
func (b *stixBundle) Close() error {
	if err := b.add(newObservable("software", stixObject{"name": "Malkin"})); err != nil {
		return err
	}
	return b.finish("\n]}")
}
