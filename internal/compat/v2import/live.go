package v2import

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
)

// Server is the client port of an etcd. A user in its URL logs in to v2's auth.
type Server struct {
	URL *url.URL
	TLS *tls.Config
}

// Fetch reads the tree at a path, as of one moment and through the quorum.
func (s Server) Fetch(ctx context.Context, key string) (Tree, error) {
	where := *s.URL
	where.Path, where.RawQuery = "/v2/keys"+path.Clean("/"+key), "quorum=true&recursive=true&sorted=true"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, where.String(), nil)
	if err != nil {
		return Tree{}, err
	}
	client := http.Client{
		Transport:     &http.Transport{TLSClientConfig: s.TLS, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return Tree{}, fmt.Errorf("%w; check the URL and the TLS flags, and that the cluster has a quorum", errors.Unwrap(err))
	}
	defer response.Body.Close()
	text, err := readAll(response.Body)
	if err != nil {
		return Tree{}, err
	}
	tree, err := parse(text, response.Header.Get(indexHeader))
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return Tree{}, errors.New("it wants a user who may read everything; give one as http://USER:PASSWORD@HOST:PORT")
	case errors.Is(err, errNotV2) && response.StatusCode != http.StatusOK:
		return Tree{}, fmt.Errorf("it answers /v2/keys with status %d; check that this is the client port, and that etcd has --enable-v2", response.StatusCode)
	}
	return tree, err
}
