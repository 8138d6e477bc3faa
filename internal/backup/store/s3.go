package store

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"iter"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	abortLimit = 5 * time.Second

	s3Lifecycle = "NoncurrentVersionExpiration after 1 day, with ExpiredObjectDeleteMarker"
)

// s3 is the service of Amazon S3, and of the servers that speak its API.
type s3 struct {
	*bucket
	core *minio.Core
	keys *credentials.Credentials
}

func (s *s3) put(ctx context.Context, key string, body []byte, only condition) (string, error) {
	if err := s.awaitKeys(ctx); err != nil {
		return "", err
	}
	options := minio.PutObjectOptions{DisableContentSha256: true} // only the chunked form, which some servers lack
	if only.absent {
		options.SetMatchETagExcept("*")
	} else if only.version != "" {
		options.SetMatchETag(only.version)
	}
	md5Sum, sha256Sum := digests(body)
	written, err := s.core.PutObject(ctx, s.name, key, bytes.NewReader(body), int64(len(body)), md5Sum, sha256Sum, options)
	if written.VersionID != "" && written.VersionID != "null" {
		s.noteVersions(s3Lifecycle)
	}
	return written.ETag, err
}

func (s *s3) putParts(ctx context.Context, key string, parts iter.Seq2[[]byte, error]) (err error) {
	if err := s.awaitKeys(ctx); err != nil {
		return err
	}
	upload, err := s.core.NewMultipartUpload(ctx, s.name, key, minio.PutObjectOptions{})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			go s.abort(ctx, key, upload) // the caller may be stopping, and the server may hang
		}
	}()
	var done []minio.CompletePart
	for part, err := range parts {
		if err != nil {
			return err
		}
		options := minio.PutObjectPartOptions{DisableContentSha256: true}
		options.Md5Base64, options.Sha256Hex = digests(part)
		number := len(done) + 1
		stored, err := s.core.PutObjectPart(ctx, s.name, key, upload, number, bytes.NewReader(part), int64(len(part)), options)
		if err != nil {
			return err
		}
		done = append(done, minio.CompletePart{PartNumber: number, ETag: stored.ETag})
	}
	_, err = s.core.CompleteMultipartUpload(ctx, s.name, key, upload, done, minio.PutObjectOptions{})
	return err
}

func (s *s3) abort(ctx context.Context, key, upload string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortLimit)
	defer cancel()
	_ = s.core.AbortMultipartUpload(ctx, s.name, key, upload)
}

// digests let the server refuse a body that was damaged on the way.
func digests(body []byte) (md5Base64, sha256Hex string) {
	md5Sum, sha256Sum := md5.Sum(body), sha256.Sum256(body)
	return base64.StdEncoding.EncodeToString(md5Sum[:]), hex.EncodeToString(sha256Sum[:])
}

func (s *s3) get(ctx context.Context, key string) (io.ReadCloser, error) {
	if err := s.awaitKeys(ctx); err != nil {
		return nil, err
	}
	body, _, _, err := s.core.GetObject(ctx, s.name, key, minio.GetObjectOptions{})
	return body, err
}

func (s *s3) list(ctx context.Context, prefix, start string, recursive bool) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if err := s.awaitKeys(ctx); err != nil {
			yield(Object{}, err)
			return
		}
		for entry := range s.core.ListObjectsIter(ctx, s.name, minio.ListObjectsOptions{Prefix: prefix, StartAfter: start, Recursive: recursive}) {
			if !yield(Object{entry.Key, entry.Size}, entry.Err) {
				return
			}
		}
	}
}

func (s *s3) remove(ctx context.Context, key string) error {
	if err := s.awaitKeys(ctx); err != nil {
		return err
	}
	return s.core.RemoveObject(ctx, s.name, key, minio.RemoveObjectOptions{})
}
