package backup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

const recipientsName = "recipients.json"

// checkRecipients fails if this host would write in clear into an encrypted store,
// or with a key that the store does not know. It records this host's keys otherwise.
func (r *Repository) checkRecipients(ctx context.Context, lineage string) error {
	own := r.keys.recipients
	rec, err := r.readRecord(ctx, recipientsName)
	if err != nil && !lost(err) {
		return err
	}
	held := rec.Recipients
	switch {
	case len(own) == 0:
		encrypted := !errors.Is(err, errMissing)
		if !encrypted {
			if encrypted, err = r.endsEncrypted(ctx, lineage); !encrypted {
				return err
			}
		}
		return fmt.Errorf("%s %w, so nothing is written to it in clear; start this member with --backup-key, or give the cluster another --backup", r, errKey)
	case slices.Equal(held, own):
		return nil
	case len(held) == 0 || slices.Contains(own, held[0]):
		return r.writeRecord(ctx, recipientsName, record{Cluster: r.cluster, Recipients: own})
	case slices.Contains(held, own[0]):
		return nil // keys are being rotated, and this member has not restarted yet
	}
	return fmt.Errorf("%s %w with another key, whose recipient is %.70s; add that key to the --backup-key file, or remove %s if it is lost",
		r, errKey, held[0], recipientsName)
}

// endsEncrypted looks at the last readable object, for a store that has no record of its recipients.
func (r *Repository) endsEncrypted(ctx context.Context, lineage string) (bool, error) {
	generations, err := r.everything(ctx, lineage)
	for _, h := range generations {
		for _, o := range slices.Backward(append(slices.Clone(h.snapshots), h.last)) {
			if encrypted, err := r.peek(ctx, o.name); !lost(err) {
				return encrypted, err
			}
		}
	}
	return false, err
}

// peek reads only an object's first line, which needs no key.
func (r *Repository) peek(ctx context.Context, name string) (encrypted bool, err error) {
	body, err := r.get(ctx, name)
	if err != nil {
		return false, err
	}
	defer body.Close()
	line, err := bufio.NewReader(io.LimitReader(body, maxFirstLine)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	var version int
	var mode string
	if _, err := fmt.Sscanf(line, firstLine, &version, &mode); err != nil {
		return false, r.errorAbout(name, errDamaged)
	}
	return mode != plainMode, nil
}
