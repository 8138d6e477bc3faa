package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

func connectAzure(b *bucket) (service, error) {
	client, err := newContainerClient(b, &container.ClientOptions{ClientOptions: policy.ClientOptions{
		Transport: &http.Client{Transport: b.newTransport(nil)},
		Retry:     policy.RetryOptions{MaxRetries: attempts - 1, RetryDelay: firstRetry},
	}})
	if err != nil {
		return nil, err
	}
	return &azure{b, client}, nil
}

// newContainerClient reads the variables of Azure's own tools. It passes on none of
// the library's errors, which may quote a secret.
func newContainerClient(b *bucket, options *container.ClientOptions) (*container.Client, error) {
	if text := setting("AZURE_STORAGE_CONNECTION_STRING"); text != "" && b.account+b.endpoint == "" {
		client, err := container.NewClientFromConnectionString(text, b.name, options)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_CONNECTION_STRING is malformed; copy it again from the storage account")
		}
		return client, nil
	}
	account := cmp.Or(b.account, setting("AZURE_STORAGE_ACCOUNT"))
	if !accountName().MatchString(account) {
		return nil, errors.New("no storage account is named; give the URL the option account=NAME, or set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING")
	}
	url := cmp.Or(b.endpoint, "https://"+account+".blob.core.windows.net") + "/" + b.name
	if key := setting("AZURE_STORAGE_KEY"); key != "" {
		shared, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_KEY is not base64; copy it again from the storage account")
		}
		return container.NewClientWithSharedKeyCredential(url, shared, options)
	}
	if token := setting("AZURE_STORAGE_SAS_TOKEN"); token != "" {
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r == '#' }) {
			return nil, errors.New("AZURE_STORAGE_SAS_TOKEN is malformed; copy it again from the storage account")
		}
		return container.NewClientWithNoCredential(url+"?"+strings.TrimPrefix(token, "?"), options)
	}
	identity, err := azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
		ClientOptions: options.ClientOptions,
		// An authority that is named, as it is for a workload identity, may be the only one in reach.
		DisableInstanceDiscovery: setting("AZURE_AUTHORITY_HOST") != "",
	})
	if err != nil {
		return nil, noAzureIdentity("")
	}
	return container.NewClient(url, azureIdentity{identity}, options)
}

// azureIdentity keeps the answers of Microsoft Entra ID out of errors.
type azureIdentity struct{ azcore.TokenCredential }

func (i azureIdentity) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := i.TokenCredential.GetToken(ctx, options)
	if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && refusal.RawResponse != nil {
		return token, noAzureIdentity(fmt.Sprintf(" (the authority answers %d)", refusal.RawResponse.StatusCode))
	} else if err != nil {
		return token, noAzureIdentity("")
	}
	return token, nil
}

func noAzureIdentity(detail string) error {
	return explainedError("no Azure identity gives a token" + detail + "; check this pod's workload identity or this host's managed identity, or set AZURE_STORAGE_KEY")
}
