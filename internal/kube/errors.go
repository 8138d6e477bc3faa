package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/autoetcd/autoetcd/internal/sys/neterr"
)

// These errors go to the log whenever their text changes, so they hold no ports, times or counts.

const checkServer = "check that KUBERNETES_SERVICE_HOST or KUBECONFIG leads to the API server"

var (
	errConflict = errors.New("others keep changing it; try again")
	errNoAnswer = errors.New("the Kubernetes API does not answer")
	errUnwell   = errors.New("the Kubernetes API is unwell")
)

func unreachable(err error) error {
	switch cause := neterr.Classify(err); {
	case cause.Kind == neterr.Untrusted, cause.Kind == neterr.Expired:
		return errors.New("the API server's certificate is not trusted; check the CA of the service account or of KUBECONFIG, the server's name, and the clock")
	case errors.Is(err, context.Canceled):
		return context.Canceled
	default:
		return fmt.Errorf("%w (%.200s); check the API server and the way to it", errNoAnswer, cause.Error())
	}
}

func (r request) refusal(code int, answer []byte) error {
	var status struct{ Message string }
	_ = json.Unmarshal(answer, &status) // a proxy's page has no message
	o := r.object
	byPolicy := strings.Contains(status.Message, "denied") // an admission check, which no Role overrules
	switch {
	case code == http.StatusUnauthorized:
		return errors.New("the API server rejects the credentials; check that the service account still exists, or renew those in KUBECONFIG")
	case code == http.StatusForbidden && !byPolicy && o.namespace == "":
		return fmt.Errorf("forbidden; grant the service account %q on %q in a ClusterRole", r.verb, o.plural)
	case code == http.StatusForbidden && !byPolicy:
		return fmt.Errorf("forbidden; grant the service account %q on %q named %s, in a Role in namespace %s", r.verb, o.plural, o.name, o.namespace)
	case code == http.StatusNotFound && o.name != "":
		return fmt.Errorf("it does not exist; %s", o.ifMissing)
	case code == http.StatusConflict:
		return errConflict
	case code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return fmt.Errorf("%w (%s); check the API server", errUnwell, http.StatusText(code))
	case r.body != nil:
		// The server's message may quote what was sent, which can be a key.
		return fmt.Errorf("the change is refused (%s); check that the %s is not immutable, and that no admission policy guards it", http.StatusText(code), o.kind)
	}
	return fmt.Errorf("the request is refused (%s); %s", http.StatusText(code), checkServer)
}
