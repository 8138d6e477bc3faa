package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

func (r *restoration) toFile(output string) error {
	taken := fmt.Errorf("%s exists already; name another --output, or move it away", output)
	if _, err := os.Lstat(output); err == nil {
		return taken
	}
	ctx, stop := untilSignalled()
	defer stop()
	dir, err := os.MkdirTemp(filepath.Dir(output), ".autoetcd-restore-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; name an --output in a directory that you can write", output, errors.Unwrap(err))
	}
	defer files.RemoveScratch(dir)
	path := filepath.Join(dir, "db")
	revision, err := r.write(ctx, path)
	if err != nil {
		return err
	}
	if err := publishAsNew(path, output); errors.Is(err, fs.ErrExist) {
		return taken
	} else if err != nil {
		return err
	}
	fmt.Fprintf(r.cmd.OutOrStdout(), "Wrote revision %d to %s.\n", revision, output)
	return nil
}

// publishAsNew never replaces a file. Where there are no hard links, it first
// claims the name with an empty file of its own.
func publishAsNew(staged, path string) error {
	if err := files.Publish(staged, path, files.NeverReplace()); !errors.Is(err, files.ErrNoHardLinks) {
		return err
	}
	claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := claim.Close(); err != nil {
		return err
	}
	return files.Publish(staged, path)
}

func (r *restoration) toStandardOutput() error {
	out := r.cmd.OutOrStdout()
	r.cmd.SetOut(r.cmd.ErrOrStderr())
	ctx, stop := untilSignalled()
	defer stop()
	dir, err := os.MkdirTemp("", ".autoetcd-restore-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a directory with room for the snapshot", err)
	}
	defer files.RemoveScratch(dir)
	path := filepath.Join(dir, "db")
	revision, err := r.write(ctx, path)
	if err == nil {
		err = copyFile(out, path)
	}
	if err == nil {
		fmt.Fprintf(r.cmd.OutOrStdout(), "Wrote revision %d to standard output.\n", revision)
	}
	return err
}

// copyFile fails, instead of ending the process, if the reader goes away, so that the file can still be deleted.
func copyFile(to io.Writer, path string) error {
	signal.Ignore(syscall.SIGPIPE)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
