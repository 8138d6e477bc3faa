package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/autoetcd/autoetcd/internal/sys/lazy"
	"github.com/autoetcd/autoetcd/internal/sys/neterr"
)

var errorCode = lazy.Regexp(`^[A-Za-z][A-Za-z0-9.]{0,63}$`)

// explain turns an error of the library into one that names the fix. It leaves out the server's
// own text, request IDs and local ports, so that it holds no secret and a lasting fault reads the same each time.
func (b *bucket) explain(ctx context.Context, verb string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("cannot %s %s: %w", verb, b, ctx.Err())
	}
	refusal, answered := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !answered:
		return fmt.Errorf("cannot %s %s: %s", verb, b, describeFault(err))
	case refusal.StatusCode == http.StatusPreconditionFailed:
		return fmt.Errorf("cannot %s %s: %w", verb, b, fs.ErrExist)
	case refusal.Code == "InvalidObjectState":
		return fmt.Errorf("cannot %s %s: the object %w", verb, b, ErrArchived)
	}
	return fmt.Errorf("cannot %s %s: %s", verb, b, describeRefusal(refusal))
}

func describeRefusal(refusal minio.ErrorResponse) string {
	switch refusal.Code {
	case minio.NoSuchBucket:
		return "the bucket does not exist; create it, or check its name and the endpoint"
	case "InvalidAccessKeyId":
		return "the server does not know the access key; check AWS_ACCESS_KEY_ID and the endpoint"
	case "SignatureDoesNotMatch":
		return "the secret key is wrong; check AWS_SECRET_ACCESS_KEY"
	case "ExpiredToken", "InvalidToken":
		return "the session token has expired or is wrong; renew AWS_SESSION_TOKEN"
	case minio.AccessDenied:
		return "access is denied; allow s3:ListBucket, s3:GetObject, s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload"
	case "RequestTimeTooSkewed":
		return "this host's clock is too far from the server's; set it"
	case "PermanentRedirect", minio.AuthorizationHeaderMalformed, minio.InvalidRegion, "IllegalLocationConstraintException":
		if regionName().MatchString(refusal.Region) {
			return "the bucket is in another region; give the URL the option region=" + refusal.Region
		}
		return "the bucket is in another region; name it in the URL's option region"
	case minio.NotImplemented:
		return "the server lacks a feature; it needs conditional writes, multipart uploads and ListObjectsV2"
	case "ConditionalRequestConflict":
		return "another host is creating the same object; try again"
	}
	answer := fmt.Sprintf("the server answers %d", refusal.StatusCode)
	if errorCode().MatchString(refusal.Code) {
		answer += " " + refusal.Code
	}
	if refusal.StatusCode >= http.StatusInternalServerError {
		return answer + "; check its health and free space"
	}
	return answer + "; check the endpoint, its scheme and the region"
}

func describeFault(err error) string {
	if errors.Is(err, errWebPage) {
		return errWebPage.Error() + "; give the port of the S3 API, not that of a console"
	}
	switch cause := neterr.Classify(err); cause.Kind {
	case neterr.Untrusted, neterr.Expired:
		return cause.Error() + "; check the endpoint's name, and put its CA in AWS_CA_BUNDLE"
	case neterr.Unresolved:
		return cause.Error() + "; check the endpoint and this host's DNS"
	case neterr.NoTLS:
		return "the server speaks plain HTTP; start the endpoint with http://"
	case neterr.TimedOut:
		return "the server has stopped answering; check it and the network"
	case neterr.Refused:
		return cause.Error() + "; check the endpoint, and that the server runs"
	case neterr.Failed:
		return fmt.Sprintf("the connection failed (%.100s); check the endpoint, and that the server runs", cause)
	default:
		return fmt.Sprintf("the answer is cut short or is not S3's (%.100s); check the endpoint and the server", err)
	}
}
