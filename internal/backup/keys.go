package backup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const maxKeyFile = 64 << 10

var errKey = errors.New("is encrypted")

// keys decrypt with any identity of a file, and encrypt to the first.
type keys struct {
	identities []age.Identity
	recipient  age.Recipient
	// recipients are the public halves of the identities.
	recipients []string
}

func readKeys(path string) (k keys, err error) {
	if path == "" {
		return k, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return k, fmt.Errorf("--backup-key: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(files.Text(io.LimitReader(f, maxKeyFile)))
	if err != nil {
		return k, fmt.Errorf("--backup-key: %w", err)
	}
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(text))) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if line = strings.ToUpper(strings.TrimSpace(line)); line == "" {
			continue
		}
		// age's own errors can quote the secret.
		if classic, err := age.ParseX25519Identity(line); err == nil {
			k.add(classic, classic.Recipient(), classic.Recipient().String())
		} else if hybrid, err := age.ParseHybridIdentity(line); err == nil {
			k.add(hybrid, hybrid.Recipient(), hybrid.Recipient().String())
		} else {
			return keys{}, fmt.Errorf("--backup-key: line %d of %s is not an age secret key (AGE-SECRET-KEY-...); make one with age-keygen", number, path)
		}
	}
	if k.recipient == nil {
		return k, fmt.Errorf("--backup-key: %s holds no key; make one with age-keygen", path)
	}
	return k, nil
}

func (k *keys) add(identity age.Identity, recipient age.Recipient, public string) {
	k.recipients = append(k.recipients, public)
	if k.identities = append(k.identities, identity); k.recipient == nil {
		k.recipient = recipient
	}
}

func (k keys) decrypt(r io.Reader) (io.Reader, error) {
	if len(k.identities) == 0 {
		return nil, fmt.Errorf("%w; pass its key with --backup-key", errKey)
	}
	plain, err := age.Decrypt(r, k.identities...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, fmt.Errorf("%w with another key; add that one to the --backup-key file", errKey)
	}
	return plain, err
}
