package store

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

const azureLifecycle = "delete each version 1 day after its creation"

// azure is the service of Azure Blob Storage.
type azure struct {
	*bucket
	container *container.Client
}

func (a *azure) put(ctx context.Context, key string, body []byte, only condition) (string, error) {
	var present blob.ModifiedAccessConditions
	if only.absent {
		present.IfNoneMatch = new(azcore.ETagAny)
	} else if only.version != "" {
		present.IfMatch = new(azcore.ETag(only.version))
	}
	written, err := a.container.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(bytes.NewReader(body)), &blockblob.UploadOptions{
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &present}, TransactionalValidation: checkedByMD5(body),
	})
	if written.VersionID != nil {
		a.noteVersions(azureLifecycle)
	}
	return string(valueOf(written.ETag)), err
}

func checkedByMD5(body []byte) blob.TransferValidationType {
	sum := md5.Sum(body)
	return blob.TransferValidationTypeMD5(sum[:])
}

// putParts has nothing to undo: Azure drops the blocks of an unfinished blob after a week.
func (a *azure) putParts(ctx context.Context, key string, parts iter.Seq2[[]byte, error]) error {
	object := a.container.NewBlockBlobClient(key)
	var blocks []string
	for part, err := range parts {
		if err != nil {
			return err
		}
		// At random, so that two uploads of one name cannot mix their blocks.
		id := base64.StdEncoding.EncodeToString([]byte(rand.Text()))
		options := &blockblob.StageBlockOptions{TransactionalValidation: checkedByMD5(part)}
		if _, err := object.StageBlock(ctx, id, streaming.NopCloser(bytes.NewReader(part)), options); err != nil {
			return err
		}
		blocks = append(blocks, id)
	}
	_, err := object.CommitBlockList(ctx, blocks, nil)
	return err
}

func (a *azure) get(ctx context.Context, key string) (io.ReadCloser, error) {
	response, err := a.container.NewBlobClient(key).DownloadStream(ctx, nil)
	return response.Body, err
}

// list goes on past an empty page, which does not mean the end.
func (a *azure) list(ctx context.Context, prefix, start string, recursive bool) iter.Seq2[Object, error] {
	options, delimiter := &container.ListBlobsHierarchyOptions{Prefix: &prefix}, "/"
	if recursive {
		delimiter = ""
	}
	if start != "" {
		options.StartFrom = &start
	}
	return func(yield func(Object, error) bool) {
		for pages := a.container.NewListBlobsHierarchyPager(delimiter, options); pages.More(); {
			page, err := pages.NextPage(ctx)
			if err == nil && page.Segment == nil {
				err = errors.New("it has no list of blobs")
			}
			if err != nil {
				yield(Object{}, err)
				return
			}
			for _, item := range page.Segment.BlobItems {
				if !yield(Object{valueOf(item.Name), valueOf(valueOf(item.Properties).ContentLength)}, nil) {
					return
				}
			}
			for _, dir := range page.Segment.BlobPrefixes {
				if !yield(Object{Name: valueOf(dir.Name)}, nil) {
					return
				}
			}
		}
	}
}

func (a *azure) remove(ctx context.Context, key string) error {
	_, err := a.container.NewBlobClient(key).Delete(ctx, nil)
	return err
}

func (*azure) explain(err error) error {
	refusal, answered := errors.AsType[*azcore.ResponseError](err)
	if !answered {
		return explainFault(err, "SSL_CERT_FILE")
	}
	switch bloberror.Code(refusal.ErrorCode) {
	case bloberror.BlobNotFound:
		return fs.ErrNotExist
	case bloberror.BlobAlreadyExists:
		return fs.ErrExist
	case bloberror.ContainerNotFound:
		return errors.New("the container does not exist; create it, or check its name and the account")
	case bloberror.BlobArchived, bloberror.BlobBeingRehydrated:
		return fmt.Errorf("the object %w", ErrArchived)
	}
	if refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden {
		return fmt.Errorf("%w; check the key or the SAS token, this host's clock and the account's firewall, or grant the role Storage Blob Data Contributor", errDenied)
	}
	return explainStatus(refusal.StatusCode, refusal.ErrorCode)
}

func valueOf[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}
