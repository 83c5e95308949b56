package store

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// withoutCredentials hides whatever keys and roles this machine has.
func withoutCredentials(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
}

// This test makes no request.
func TestARoleIsUsedOnlyWhereTheEnvironmentNamesIt(t *testing.T) {
	withoutCredentials(t)
	if role := roleFromEnvironment(); role != nil {
		t.Fatalf("a role with nothing set: %+v", role)
	}
	t.Setenv("AWS_ENDPOINT_URL_STS", "http://127.0.0.1/sts")
	for _, step := range []struct{ name, value, endpoint string }{
		{"AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://127.0.0.1/", "http://127.0.0.1"},
		{"AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1/role", ""},
		{"AWS_WEB_IDENTITY_TOKEN_FILE", "token", "http://127.0.0.1/sts"},
	} {
		t.Setenv(step.name, step.value)
		if role := roleFromEnvironment(); role == nil || role.Endpoint != step.endpoint {
			t.Errorf("with %s: %+v", step.name, role)
		}
	}
}

func TestABucketTakesAndRenewsTheCredentialsOfAMockRole(t *testing.T) {
	withoutCredentials(t)
	var issued atomic.Int32
	var signedWith atomic.Value
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/role":
			expired := time.Now().Add(-time.Hour).Format(time.RFC3339)
			fmt.Fprintf(w, `{"AccessKeyId": "role%d", "SecretAccessKey": "secret", "Token": "session", "Expiration": %q}`, issued.Add(1), expired)
		case "/refusing-role":
			w.WriteHeader(http.StatusTeapot)
		default:
			signedWith.Store(r.Header.Get("Authorization") + " " + r.Header.Get("X-Amz-Security-Token"))
		}
	}))
	defer mock.Close()
	config := Config{Bucket: "s3://samples?region=test&endpoint=" + mock.URL}
	expectKey := func(err error, key, token string) {
		t.Helper()
		got, _ := signedWith.Load().(string)
		if err != nil || !strings.Contains(got, "Credential="+key+"/") || !strings.HasSuffix(got, " "+token) {
			t.Fatalf("want the key %s: %q, %v", key, got, err)
		}
	}

	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", mock.URL+"/role")
	opened, err := openBucket(t.Context(), config, t.TempDir())
	first := issued.Load()
	expectKey(err, fmt.Sprint("role", first), "session")
	_, err = opened.(*bucket).client.BucketExists(t.Context(), "samples")
	expectKey(err, fmt.Sprint("role", max(first+1, issued.Load())), "session")

	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", mock.URL+"/refusing-role")
	if _, err := openBucket(t.Context(), config, t.TempDir()); err == nil || !strings.Contains(err.Error(), "418") {
		t.Errorf("a role that refuses: %v", err)
	}

	t.Setenv("AWS_ACCESS_KEY_ID", "own")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	_, err = openBucket(t.Context(), config, t.TempDir())
	expectKey(err, "own", "")
}
