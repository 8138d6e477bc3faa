// Package flags reads stock etcd's flags, ETCD_* variables and configuration file,
// in the spellings of every release since 3.2. It never exits.
package flags

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/etcd/server/v3/embed"
)

// Config is the configuration of an embedded etcd.
type Config = embed.Config

// Requests that Parse reports as errors, since nothing is to be run.
var (
	ErrHelp    = flag.ErrHelp
	ErrVersion = errors.New("version requested")
)

// ErrMetricsWithoutTLS is stock etcd's refusal of an https metrics URL with no client certificate.
var ErrMetricsWithoutTLS = embed.ErrMissingClientTLSInfoForMetricsURL

// Result is what stock etcd's options amount to.
type Result struct {
	Config   *Config
	File     string // the configuration file, if one was read
	EnableV2 bool
	Proxy    bool // --proxy=on
	// V2Discovery says where --discovery was given, if it was. etcd 3.6 dropped it.
	V2Discovery string
	Warnings    []string

	settings settings
}

// IsSet reports whether the flag of that name was given a value, in any spelling or source.
func (r *Result) IsSet(name string) bool {
	_, ok := r.settings[name]
	return ok
}

func (r *Result) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// A setting is the value of one flag, and where the user wrote it.
type setting struct{ value, origin string }

// settings are keyed by flag name. All three sources are reduced to this one form.
type settings map[string]setting

func (s settings) names() []string { return slices.Sorted(maps.Keys(s)) }

// Parse reads args and environ as stock etcd does: a configuration file replaces both, and a
// flag may not contradict a variable. The flags in own, which may be nil, share the command
// line; they take the place of stock flags of the same name, and apply beside a file too.
//
// Like stock etcd, Parse sets the process-wide Raft connection timeouts.
func Parse(own *flag.FlagSet, args, environ []string) (*Result, error) {
	r := &Result{Config: embed.NewConfig()}
	stock := newFlagSet(r)

	fromArgs, err := readArgs(own, stock, args)
	if err != nil {
		return nil, err
	}
	if isTrue(fromArgs["version"].value) {
		return nil, ErrVersion
	}
	if r.settings, err = r.merge(stock, fromArgs, r.readEnviron(stock, environ)); err != nil {
		return nil, err
	}
	if err := r.modernize(); err != nil {
		return nil, err
	}
	if err := r.apply(stock); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Result) merge(stock *flag.FlagSet, fromArgs, fromEnviron settings) (settings, error) {
	merged := maps.Clone(fromEnviron)
	maps.Copy(merged, fromArgs)

	if file, ok := merged["config-file"]; ok {
		r.File = file.value
		delete(merged, "config-file")
		for _, name := range merged.names() {
			r.warnf("%s is ignored: etcd's settings come from %s alone", merged[name].origin, r.File)
		}
		return r.readFile(stock)
	}
	for _, name := range fromArgs.names() {
		if variable, ok := fromEnviron[name]; ok && variable.value != fromArgs[name].value {
			return nil, fmt.Errorf("--%s and %s disagree; remove one of them", name, variable.origin)
		}
	}
	return merged, nil
}

// recorder is a flag.Value that hands its text to set.
type recorder struct {
	set    func(string) error
	isBool bool
}

func (r recorder) String() string        { return "" }
func (r recorder) Set(text string) error { return r.set(text) }
func (r recorder) IsBoolFlag() bool      { return r.isBool }

func isBoolFlag(f *flag.Flag) bool {
	b, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}

// readArgs sets the flags in own, and only collects the others: a file may yet overrule them.
func readArgs(own, stock *flag.FlagSet, args []string) (settings, error) {
	found := settings{}
	line := flag.NewFlagSet("", flag.ContinueOnError)
	line.SetOutput(io.Discard)

	var invalid error // package flag would spell the name with one dash
	if own != nil {
		own.VisitAll(func(f *flag.Flag) {
			line.Var(recorder{isBool: isBoolFlag(f), set: func(text string) error {
				if err := own.Set(f.Name, text); err != nil {
					invalid = fmt.Errorf("--%s: %w", f.Name, err)
				}
				return invalid
			}}, f.Name, "")
		})
	}
	stock.VisitAll(func(f *flag.Flag) {
		if line.Lookup(f.Name) != nil {
			return
		}
		line.Var(recorder{isBool: isBoolFlag(f), set: func(text string) error {
			if earlier, ok := found[f.Name]; ok && f.Name == featureGates {
				text = earlier.value + "," + text // the one stock flag that accumulates
			}
			if found[f.Name] = (setting{text, "--" + f.Name}); text == "" {
				delete(found, f.Name)
			}
			return nil
		}}, f.Name, "")
	})

	err := line.Parse(args)
	switch {
	case invalid != nil:
		return nil, invalid
	case err != nil:
		return nil, reword(err)
	case line.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %.60q; join a list with commas, and write a switch as --flag=false", line.Arg(0))
	}
	return found, nil
}

func reword(err error) error {
	if name, ok := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); ok {
		return fmt.Errorf("unknown flag --%s", name)
	}
	if name, ok := strings.CutPrefix(err.Error(), "flag needs an argument: -"); ok {
		return fmt.Errorf("--%s needs a value", name)
	}
	return err
}
