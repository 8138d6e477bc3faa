package main

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// offerJSON adds --output, and returns whether it asks for JSON.
func offerJSON(cmd *cobra.Command) func() (bool, error) {
	format := cmd.Flags().StringP("output", "o", "text", "the `format`: text or json")
	return func() (bool, error) { return isJSON(cmd, *format) }
}

func isJSON(cmd *cobra.Command, format string) (bool, error) {
	asJSON := strings.EqualFold(format, "json")
	if !asJSON && !strings.EqualFold(format, "text") {
		return false, misuse(cmd, "--output is text or json, not %q", format)
	}
	return asJSON, nil
}

func printJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
