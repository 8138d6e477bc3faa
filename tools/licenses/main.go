// Command licenses writes the licences and notices of all that is linked into
// a program. .goreleaser.yaml calls it for each archive.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
)

func main() {
	goos := flag.String("os", runtime.GOOS, "the program's operating `system`")
	goarch := flag.String("arch", runtime.GOARCH, "its `architecture`")
	output := flag.String("output", "", "the `file` to write")
	flag.Parse()
	if *output == "" || flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: licenses [-os OS] [-arch ARCH] -output FILE PACKAGE")
		os.Exit(2)
	}
	if err := write(*output, flag.Arg(0), *goos, *goarch); err != nil {
		fmt.Fprintln(os.Stderr, "licenses:", err)
		os.Exit(1)
	}
}

func write(output, program, goos, goarch string) error {
	components, err := linkedInto(program, goos, goarch)
	if err != nil {
		return err
	}
	text := bytes.NewBufferString("This program contains the software named below, under the terms that follow each name.\n")
	var errs []error
	for _, c := range components {
		documents, err := c.documents()
		errs = append(errs, err)
		for _, d := range documents {
			fmt.Fprintf(text, "\n%s\n%s: %s\n%[1]s\n\n%[4]s\n", strings.Repeat("=", 80), c.name, d.name, bytes.TrimRight(d.text, "\r\n"))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return os.WriteFile(output, text.Bytes(), 0o644)
}
