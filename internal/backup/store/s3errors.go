package store

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/minio/minio-go/v7"
)

func (*s3) explain(err error) error {
	refusal, answered := errors.AsType[minio.ErrorResponse](err)
	if !answered {
		return explainFault(err, "AWS_CA_BUNDLE")
	}
	if refusal.StatusCode == http.StatusNotImplemented {
		return fmt.Errorf("%w; it needs multipart uploads and ListObjectsV2", errUnsupported)
	}
	switch refusal.Code {
	case minio.NoSuchKey:
		return fs.ErrNotExist
	case minio.NoSuchBucket:
		return errNoBucket
	case "InvalidObjectState":
		return fmt.Errorf("the object %w", ErrArchived)
	case "InvalidAccessKeyId":
		return errors.New("the server does not know the access key; check AWS_ACCESS_KEY_ID and the endpoint")
	case "SignatureDoesNotMatch":
		return errors.New("the secret key is wrong; check AWS_SECRET_ACCESS_KEY")
	case "ExpiredToken", "InvalidToken":
		return errors.New("the session token has expired or is wrong; renew AWS_SESSION_TOKEN")
	case minio.AccessDenied:
		return fmt.Errorf("%w; allow s3:ListBucket, s3:GetObject, s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload", errDenied)
	case "RequestTimeTooSkewed":
		return errors.New("this host's clock is too far from the server's; set it")
	case "PermanentRedirect", minio.AuthorizationHeaderMalformed, minio.InvalidRegion, "IllegalLocationConstraintException":
		if regionName().MatchString(refusal.Region) {
			return errors.New("the bucket is in another region; give the URL the option region=" + refusal.Region)
		}
		return errors.New("the bucket is in another region; name it in the URL's option region")
	case "ConditionalRequestConflict":
		return errors.New("another host is writing the same object; try again")
	}
	return explainStatus(refusal.StatusCode, refusal.Code)
}
