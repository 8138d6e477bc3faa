package store

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// roleLimit bounds each request for a role's credentials.
const roleLimit = 5 * time.Second

// A keyChain takes credentials from the variables, else the shared file, else a role. Unlike the
// library's chain it stops at a source that is set up but broken, and never goes on unsigned.
type keyChain struct {
	source credentials.Provider
	// amazon means that the bucket is at Amazon, whose STS may then be given a web identity.
	amazon bool
}

func (k *keyChain) IsExpired() bool { return k.source == nil || k.source.IsExpired() }

func (k *keyChain) Retrieve() (credentials.Value, error) {
	return k.RetrieveWithCredContext(&credentials.CredContext{Client: http.DefaultClient})
}

func (k *keyChain) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	k.source = nil
	bounded := &credentials.CredContext{Client: &http.Client{Transport: cc.Client.Transport, Timeout: roleLimit}}
	use := func(source credentials.Provider) (credentials.Value, error) {
		keys, err := source.RetrieveWithCredContext(bounded)
		if err == nil && (keys.AccessKeyID == "" || keys.SecretAccessKey == "") {
			err = errNoKeys
		}
		if err == nil {
			k.source = source
		}
		return keys, err
	}

	if id, secret := setting("AWS_ACCESS_KEY_ID"), setting("AWS_SECRET_ACCESS_KEY"); id != "" || secret != "" {
		keys, err := use(&credentials.Static{Value: credentials.Value{
			AccessKeyID: id, SecretAccessKey: secret, SessionToken: setting("AWS_SESSION_TOKEN"), SignerType: credentials.SignatureV4,
		}})
		if err != nil {
			return keys, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; set both")
		}
		return keys, nil
	}

	keys, err := use(&credentials.FileAWSCredentials{})
	if err == nil {
		return keys, nil
	} else if setting("AWS_SHARED_CREDENTIALS_FILE", "AWS_PROFILE") != "" {
		return keys, fmt.Errorf("the shared credentials file gives no keys%s; check AWS_SHARED_CREDENTIALS_FILE and AWS_PROFILE", harmless(err))
	}

	const advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give this host or pod a role"
	hasRole := setting("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != ""
	if !hasRole && strings.EqualFold(setting("AWS_EC2_METADATA_DISABLED"), "true") {
		return keys, errors.New("there are no credentials; " + advice)
	}
	role := &credentials.IAM{}
	if setting("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
		if role.Endpoint = setting("AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"); role.Endpoint == "" && !k.amazon {
			return keys, errors.New("the bucket is not at Amazon, so the web identity token is not sent there; name its STS in AWS_ENDPOINT_URL_STS")
		}
	}
	if keys, err = use(role); err != nil {
		return keys, fmt.Errorf("no role gives credentials%s; %s", harmless(err), advice)
	}
	return keys, nil
}

var errNoKeys = errors.New("no keys")

// harmless returns the part of an error that cannot quote a secret, as a parser's error may.
func harmless(err error) string {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return " (" + file.Error() + ")"
	}
	if refusal, ok := errors.AsType[credentials.ErrorResponse](err); ok && errorCode().MatchString(refusal.STSError.Code) {
		return " (" + refusal.STSError.Code + ")"
	}
	return ""
}
