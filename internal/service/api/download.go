package api

import (
	"context"
	"io"
	"log/slog"
	"mime"
	"net/http"

	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/zipcrypt"
)

// Downloads hands samples out, for the API and the pages alike.
type Downloads struct {
	Open   func(ctx context.Context, x *store.Sample) (*io.SectionReader, io.Closer, error)
	Record func(ctx context.Context, e store.Event) error
	Log    *slog.Logger
}

// Start returns a handler that sends a sample or a member, only ever as a zip with the password "infected".
func (d Downloads) Start(r *http.Request, actor string, x *store.Sample) (send func(http.ResponseWriter), err error) {
	data, closer, err := d.Open(r.Context(), x)
	if err != nil {
		return nil, err
	}
	if err := d.Record(r.Context(), store.Event{Actor: actor, Event: "download", Subject: x.SHA256}); err != nil {
		d.Log.Warn("a download is missing from the audit log", "sha256", x.SHA256, "actor", actor, "error", err)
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
