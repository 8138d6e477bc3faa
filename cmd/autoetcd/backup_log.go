package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/backup"
)

func newBackupLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "log",
		Short:   "Show which keys changed, and when",
		Example: "  autoetcd backup log --backup s3://bucket/prefix --prefix /apisix/routes/ --since 2h",
		Args:    takes(),
	}
	source := newBackupSource(cmd, storeUsage)
	source.offerBranches(cmd)
	wantsJSON, flags := offerJSON(cmd), cmd.Flags()
	prefix := flags.String("prefix", "", "only the keys that begin with this `text`")
	values := flags.Bool("values", false, "show the values too")
	var period backup.Period
	for name, end := range map[string]*time.Time{"since": &period.Since, "until": &period.Until} {
		flags.Func(name, "only the changes "+name+" this `time`, written as for restore --to-time", func(text string) (err error) {
			*end, err = parseMoment(text, time.Now())
			return err
		})
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		asJSON, err := wantsJSON()
		if err != nil {
			return err
		}
		if !period.Until.IsZero() && period.Until.Before(period.Since) {
			return misuse(cmd, "--until is before --since; swap them")
		}
		repo, err := source.open(cmd, "")
		if err != nil {
			return err
		}
		ctx, stop := untilSignalled()
		defer stop()
		out, wanted, found := bufio.NewWriter(cmd.OutOrStdout()), []byte(keyFrom(*prefix)), false
		err = repo.Changes(ctx, backup.Target{Lineage: source.lineage, ClusterID: source.clusterID}, period, func(c backup.Change) error {
			if !bytes.HasPrefix(c.Key, wanted) {
				return nil
			}
			found = true
			return loggedFrom(c, *values).print(out, asJSON)
		}, func(note string) {
			_ = out.Flush() // the last one reports a failure
			fmt.Fprintf(cmd.ErrOrStderr(), "Note: %s.\n", note)
		})
		if err == nil && !found {
			fmt.Fprintln(cmd.ErrOrStderr(), "The backup's log has no such change.")
		}
		return errors.Join(err, out.Flush())
	}
	return cmd
}

// logged is one line of the log. In JSON the bytes are there too, in base64, as etcdctl has them.
type logged struct {
	Revision   int64     `json:"revision"`
	Time       time.Time `json:"time"`
	Type       string    `json:"type"`
	Key        string    `json:"key"`
	KeyBytes   []byte    `json:"key_base64"`
	Value      string    `json:"value,omitempty"`
	ValueBytes []byte    `json:"value_base64,omitempty"`
}

func loggedFrom(c backup.Change, withValue bool) logged {
	l := logged{Revision: c.Revision, Time: c.Time, Type: "put", Key: keyText(string(c.Key)), KeyBytes: c.Key}
	if c.Deleted {
		l.Type = "delete"
	} else if withValue {
		l.Value, l.ValueBytes = keyText(string(c.Value)), c.Value
	}
	return l
}

func (l logged) print(w io.Writer, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(w).Encode(l)
	}
	line := fmt.Sprintf("%d  %s  %-6s  %s", l.Revision, l.Time.Format(time.RFC3339), l.Type, l.Key)
	if l.Value != "" {
		line += "  " + l.Value
	}
	_, err := fmt.Fprintln(w, line)
	return err
}
