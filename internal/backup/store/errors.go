package store

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/autoetcd/autoetcd/internal/sys/lazy"
	"github.com/autoetcd/autoetcd/internal/sys/neterr"
)

var errorCode = lazy.Regexp(`^[A-Za-z][A-Za-z0-9.]{0,63}$`)

// explainedError names its own fix, and holds no secret.
type explainedError string

func (e explainedError) Error() string { return string(e) }

// explainStatus is for an answer whose code means nothing more to the service.
func explainStatus(status int, code string) error {
	answer := fmt.Sprintf("the server answers %d", status)
	if errorCode().MatchString(code) {
		answer += " " + code
	}
	switch {
	case status == http.StatusPreconditionFailed:
		return fs.ErrExist
	case status == http.StatusTooManyRequests || code == "SlowDown" || code == "ServerBusy":
		return errors.New(answer + ", for it is throttling requests; if that lasts, see what else uses the bucket")
	case status >= http.StatusInternalServerError:
		return errors.New(answer + "; check its health and free space")
	}
	return errors.New(answer + "; check the endpoint, its scheme and the region")
}

// explainFault is for a request that got no answer. caVariable is where the server's CA would go.
func explainFault(err error, caVariable string) error {
	if explained, ok := errors.AsType[explainedError](err); ok {
		return explained
	}
	return errors.New(describeFault(err, caVariable))
}

func describeFault(err error, caVariable string) string {
	if errors.Is(err, errWebPage) {
		return errWebPage.Error() + "; give the port of the API, not that of a console"
	}
	switch cause := neterr.Classify(err); cause.Kind {
	case neterr.Untrusted, neterr.Expired:
		return cause.Error() + "; check the endpoint's name, and put its CA in " + caVariable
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
		return fmt.Sprintf("the answer is cut short, or from another kind of server (%.100s); check the endpoint and the server", err)
	}
}
