package present

import (
	"fmt"
	"io"
	"strings"
	"time"
	"uuid"

	"github.com/malkin-project/malkin/internal/safetext"
	"github.com/malkin-project/malkin/internal/scan"
	"github.com/malkin-project/malkin/result"
)

// A mispTemplate identifies one of MISP's definitions of objects.
type mispTemplate struct {
	Name     string `json:"name"`
	Category string `json:"meta-category"`
	Template string `json:"template_uuid"`
	Version  string `json:"template_version"`
}

var (
	mispFile    = mispTemplate{"file", "file", "688c46fb-5edb-40a3-8273-1af7923e2215", "25"}
	mispURL     = mispTemplate{"url", "network", "60efb77b-40b5-4c46-871b-ed1ed999fce5", "10"}
	mispAddress = mispTemplate{"ip-port", "network", "9f8cea74-16fe-4968-a2b4-026676949ac6", "10"}
)

type mispObject struct {
	mispTemplate
	UUID       string          `json:"uuid"`
	Comment    string          `json:"comment,omitempty"`
	Attributes []mispAttribute `json:"Attribute"`
	References []mispReference `json:"ObjectReference,omitempty"`
}

type mispAttribute struct {
	UUID               string    `json:"uuid"`
	Relation           string    `json:"object_relation"`
	Type               string    `json:"type"`
	Category           string    `json:"category"`
	Value              string    `json:"value"`
	ToIDS              bool      `json:"to_ids"`
	DisableCorrelation bool      `json:"disable_correlation"`
	Tags               []mispTag `json:"Tag,omitempty"`
}

type mispTag struct {
	Name string `json:"name"`
}

type mispReference struct {
	UUID         string `json:"uuid"`
	From         string `json:"object_uuid"`
	To           string `json:"referenced_uuid"`
	Relationship string `json:"relationship_type"`
}

func newMISPObject(template mispTemplate) *mispObject {
	return &mispObject{mispTemplate: template, UUID: uuid.NewV4().String()}
}

func (o *mispObject) add(a mispAttribute) {
	if a.Value != "" {
		a.UUID = uuid.NewV4().String()
		o.Attributes = append(o.Attributes, a)
	}
}

// describe adds an attribute that says nothing of which other events are related.
func (o *mispObject) describe(relation, kind, value string) {
	o.add(mispAttribute{Relation: relation, Type: kind, Category: "Other", Value: value, DisableCorrelation: true})
}

func (o *mispObject) refer(relationship, to string) {
	o.References = append(o.References, mispReference{uuid.NewV4().String(), o.UUID, to, relationship})
}

// A mispEvent writes a scan as one event, with an object for each file.
type mispEvent struct{ exportWriter }

func newMISPEvent(w io.Writer) *mispEvent {
	// The event is unpublished and for its own organisation only, its threat level is undefined, and its analysis is initial.
	const opening = `{"Event":{"uuid":"%s","info":"Malkin scan of %s","date":"%s","timestamp":"%d",` +
		`"published":false,"distribution":"0","threat_level_id":"4","analysis":"0","Object":[`
	now := time.Now().UTC()
	return &mispEvent{exportWriter{w: w, opening: fmt.Sprintf(opening, uuid.NewV4(), now.Format(time.RFC3339), now.Format(time.DateOnly), now.Unix())}}
}

func (e *mispEvent) Write(a scan.Answer) error {
	file := mispFileObject(a)
	for _, member := range e.nest(file.UUID, a.Depth) {
		file.refer("contains", member)
	}
	var objects []any
	mention := func(template mispTemplate, relation, kind string, values []string) {
		for _, value := range values {
			o := newMISPObject(template)
			o.add(mispAttribute{Relation: relation, Type: kind, Category: "Network activity", Value: value, DisableCorrelation: !a.Outcome.Named()})
			file.refer("references", o.UUID)
			objects = append(objects, o)
		}
	}
	x := exportedFacts(a.Result)
	mention(mispURL, "url", "url", x.URLs)
	mention(mispAddress, "ip", "ip-dst", x.Addresses)
	return e.add(append(objects, file)...)
}

func (e *mispEvent) Close() error { return e.finish("\n]}}") }

func mispFileObject(a scan.Answer) *mispObject {
	const category = "Payload delivery"
	file := newMISPObject(mispFile)
	file.add(mispAttribute{Relation: "filename", Type: "filename", Category: category, Value: exportedName(a.Result), DisableCorrelation: true})
	for _, hash := range hashes(a.Result) {
		attribute := mispAttribute{Relation: hash.name, Type: hash.name, Category: category, Value: hash.value}
		isExact := hash.name == "sha256" || hash.name == "sha1" || hash.name == "md5"
		attribute.ToIDS = isExact && fitForDetection(a)
		if hash.name == "sha256" {
			attribute.Tags = mispTags(a)
		}
		file.add(attribute)
	}
	file.describe("size-in-bytes", "size-in-bytes", fmt.Sprint(a.Size))
	if mediaType := exportedFacts(a.Result).Type; mediaType != "" {
		file.add(mispAttribute{Relation: "mimetype", Type: "mime-type", Category: category, Value: mediaType, DisableCorrelation: true})
	}
	for _, remark := range remarks(a.Result) {
		file.describe("text", "text", remark)
	}
	if f := a.Family; f != nil {
		verdict := f.Verdict
		if verdict != result.Unknown {
			verdict += " (" + Percent(f.Confidence) + ")"
		}
		file.Comment = safetext.Line(fmt.Sprintf("%s -> %s, by the model %s", verdict, a.Action, f.Model))
	}
	return file
}

func mispTags(a scan.Answer) []mispTag {
	tags := []mispTag{{`malkin:action="` + string(a.Action) + `"`}}
	if family := ownFamily(a); family != "" {
		tags = append(tags, mispTag{`malkin:family="` + strings.ReplaceAll(safetext.Line(family), `"`, "'") + `"`})
	}
	return tags
}
