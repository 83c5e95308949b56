package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

type bucket struct {
	client                *minio.Client
	name, prefix, scratch string
}

func openBucket(ctx context.Context, c Config, scratch string) (blobs, error) {
	u, err := url.Parse(c.Bucket)
	if err != nil || u.Scheme != "s3" || u.Host == "" {
		return nil, errors.New("the bucket must be s3://NAME, with ?endpoint=URL for a server other than Amazon's")
	}
	endpoint, err := url.Parse(cmp.Or(u.Query().Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" {
		return nil, errors.New("the bucket's endpoint must be a URL such as http://127.0.0.1:8333")
	}
	b := &bucket{name: u.Host, prefix: path.Clean("/" + u.Path)[1:], scratch: scratch}
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds:  bucketCredentials(),
		Secure: endpoint.Scheme == "https", Region: cmp.Or(u.Query().Get("region"), os.Getenv("AWS_REGION")), MaxRetries: 4,
	})
	exists := false
	if err == nil {
		exists, err = b.client.BucketExists(ctx, b.name)
	}
	if err == nil && !exists {
		err = errors.New("it does not exist")
	}
	if err != nil {
		return nil, fmt.Errorf("the bucket %s: %w", b.name, err)
	}
	return b, nil
}

// bucketCredentials prefers keys to a role, as Amazon's tools do. With neither, requests are anonymous.
func bucketCredentials() *credentials.Credentials {
	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	if found, err := keys.GetWithContext(nil); err == nil && found.AccessKeyID != "" {
		return keys
	}
	if role := roleFromEnvironment(); role != nil {
		return credentials.New(role) // a chain would hide the role's errors
	}
	return keys
}

// roleFromEnvironment returns nil unless the environment says where a role's credentials are.
// Left to itself, the library would ask the metadata address of whatever network this is.
// Its one Endpoint means something else for each kind of role, so the cases are in the library's order.
func roleFromEnvironment() *credentials.IAM {
	role := &credentials.IAM{Client: &http.Client{Timeout: 10 * time.Second}}
	instance := strings.TrimRight(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	switch {
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		role.Endpoint = os.Getenv("AWS_ENDPOINT_URL_STS")
	case os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "", os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		// The library reads these itself.
	case instance != "":
		role.Endpoint = instance
	default:
		return nil
	}
	return role
}

func (b *bucket) put(ctx context.Context, key string, staged *os.File) error {
	_, err := b.client.FPutObject(ctx, b.name, path.Join(b.prefix, key), staged.Name(), minio.PutObjectOptions{ContentType: "application/octet-stream"})
	return err
}

// get copies the object, still encoded, to a local file, as analysis reads it at random.
func (b *bucket) get(ctx context.Context, key string) (*os.File, error) {
	object, err := b.client.GetObject(ctx, b.name, path.Join(b.prefix, key), minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	defer object.Close()
	f, err := os.CreateTemp(b.scratch, "")
	if err != nil {
		return nil, err
	}
	if _, err = io.Copy(f, object); err == nil {
		return f, nil
	}
	_ = temporary{f, true}.Close()
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fs.ErrNotExist
	}
	return nil, err
}

func (b *bucket) delete(ctx context.Context, key string) error {
	name := path.Join(b.prefix, key)
	// A large upload that was killed leaves its parts. Not every account may list those, and the object matters more.
	_ = b.client.RemoveIncompleteUpload(ctx, b.name, name)
	return b.client.RemoveObject(ctx, b.name, name, minio.RemoveObjectOptions{})
}
