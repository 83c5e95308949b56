package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/zipcrypt"
)

// Form gives an operation its request unread. Huma's own multipart support would first copy the file, as it is, to the disk.
type Form struct{ request *http.Request }

// Resolve implements [huma.Resolver].
func (f *Form) Resolve(c huma.Context) []error {
	f.request, _ = humago.Unwrap(c)
	return nil
}

// takesFile documents an operation's form. Done before the operation is registered, it would make Huma read the body.
func (s *server) takesFile(path string) {
	s.api.OpenAPI().Paths[path].Post.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{"multipart/form-data": {Schema: &huma.Schema{
		Type: huma.TypeObject, Required: []string{"file"}, Properties: map[string]*huma.Schema{"file": {Type: huma.TypeString, Format: "binary"}},
	}}}}
}

// formRoom is what a form may hold beside its file.
const formRoom = 1 << 20

// withFile calls use with the one file of a multipart form, as it arrives.
func withFile(s *jobs.Service, r *http.Request, use func(name string, content io.Reader) error) error {
	if r.ContentLength > s.Settings.MaxUpload+formRoom {
		return s.TooLarge()
	}
	r.Body = http.MaxBytesReader(nil, r.Body, s.Settings.MaxUpload+formRoom)
	form, err := r.MultipartReader()
	for err == nil {
		var part *multipart.Part
		if part, err = form.NextPart(); err == nil && part.FormName() == "file" {
			return use(cmp.Or(part.FileName(), "upload"), &onlyFile{s, form, part})
		}
	}
	return blame(s, fmt.Errorf("it must be multipart/form-data with a field called file: %w", err))
}

// blame marks an error from reading a request as the client's.
func blame(s *jobs.Service, err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return s.TooLarge()
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return fmt.Errorf("%w upload: %s", store.ErrInvalid, err.Error())
}

// onlyFile reads a form's file, and fails at its end if the form has another, which would otherwise be acknowledged and lost.
type onlyFile struct {
	s    *jobs.Service
	form *multipart.Reader
	part *multipart.Part
}

func (o *onlyFile) Read(p []byte) (int, error) {
	n, err := o.part.Read(p)
	if errors.Is(err, io.EOF) {
		var next *multipart.Part
		for err = nil; err == nil; {
			if next, err = o.form.NextPart(); err == nil && (next.FormName() == "file" || next.FileName() != "") {
				err = errors.New("send one file in each request")
			}
		}
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a form cut short wraps io.EOF, and a whole one ends with it bare
		err = blame(o.s, err)
	}
	return n, err
}

// Upload submits the file of a multipart form.
func Upload(s *jobs.Service, r *http.Request, source string) (x *store.Sample, err error) {
	err = withFile(s, r, func(name string, content io.Reader) (err error) {
		x, err = s.Submit(r.Context(), name, source, content)
		return err
	})
	return x, err
}

// Download returns a handler that sends a sample, only ever as a zip with the password "infected".
func Download(s *jobs.Service, r *http.Request, actor string, x *store.Sample) (send func(http.ResponseWriter), err error) {
	data, closer, err := s.Store.OpenSample(r.Context(), x)
	if err != nil {
		return nil, err
	}
	if err := s.Store.Record(r.Context(), store.Event{Actor: actor, Event: "download", Subject: x.SHA256}); err != nil {
		s.Log.Warn("a download is missing from the audit log", "sha256", x.SHA256, "actor", actor, "error", err)
	}
	return func(w http.ResponseWriter) {
		defer closer.Close()
		w.Header().Set("Content-Type", "application/zip")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": x.SHA256 + ".zip"}))
		if zipcrypt.Write(w, x.SHA256, data, "infected") != nil {
			panic(http.ErrAbortHandler) // so that the client does not take a part for the whole
		}
	}, nil
}
