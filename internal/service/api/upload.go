package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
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

// Uploads takes files from multipart forms, for the API and the pages alike.
type Uploads struct {
	Queue Queue
	// MaxSize is the largest file, in bytes.
	MaxSize int64
}

// withFile calls use with the one file of a multipart form, as it arrives.
func (u Uploads) withFile(r *http.Request, use func(name string, content io.Reader) error) error {
	if r.ContentLength > u.MaxSize+formRoom {
		return jobs.TooLarge(u.MaxSize)
	}
	r.Body = http.MaxBytesReader(nil, r.Body, u.MaxSize+formRoom)
	form, err := r.MultipartReader()
	for err == nil {
		var part *multipart.Part
		if part, err = form.NextPart(); err == nil && part.FormName() == "file" {
			return use(cmp.Or(part.FileName(), "upload"), &onlyFile{u, form, part})
		}
	}
	if err == io.EOF { //nolint:errorlint // a form cut short wraps io.EOF, and a whole one ends with it bare
		return u.blame(errors.New("the form has no field called file; with curl, give -F file=@PATH"))
	}
	return u.blame(fmt.Errorf("it must be multipart/form-data with a field called file: %w", err))
}

// blame marks an error from reading a request as the client's.
func (u Uploads) blame(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return jobs.TooLarge(u.MaxSize)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return fmt.Errorf("%w upload: %s", store.ErrInvalid, err.Error())
}

// onlyFile reads a form's file, and fails at its end if the form has another, which would otherwise be acknowledged and lost.
type onlyFile struct {
	uploads Uploads
	form    *multipart.Reader
	part    *multipart.Part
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
		err = o.uploads.blame(err)
	}
	return n, err
}

// Submit submits the file of a multipart form.
func (u Uploads) Submit(r *http.Request, source string) (x *store.Sample, err error) {
	err = u.withFile(r, func(name string, content io.Reader) (err error) {
		x, err = u.Queue.Submit(r.Context(), name, source, content)
		return err
	})
	return x, err
}
