package users

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func at(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) }

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// fields returns a mapping's values under the given names, in whatever letter case it has them.
func fields(node *yaml.Node, names ...string) (map[string]*yaml.Node, error) {
	known := strings.Join(names, ", ")
	if node = resolved(node); node.Kind != yaml.MappingNode {
		return nil, at(node, "settings belong here, each as `NAME: VALUE`; use %s", known)
	}
	found := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, pair[0].Value) })
		// Without a space after its colon, a value is part of the key.
		switch key, _, _ := strings.Cut(pair[0].Value, ":"); {
		case i < 0:
			return nil, at(pair[0], "%.40q is no setting here; use %s, and put a space after the colon", key, known)
		case found[names[i]] != nil:
			return nil, at(pair[0], "%s is given twice; keep one", names[i])
		}
		found[names[i]] = pair[1]
	}
	return found, nil
}

// items takes a list that is missing or blank as empty.
func items(node *yaml.Node, limit int) ([]*yaml.Node, error) {
	if node == nil || isNull(node) {
		return nil, nil
	}
	switch node = resolved(node); {
	case node.Kind != yaml.SequenceNode:
		return nil, at(node, "a list belongs here; write it as [a, b], or with a dash before each item")
	case len(node.Content) > limit:
		return nil, at(node, "the list has more than %d items; shorten it", limit)
	}
	return node.Content, nil
}

// scalar returns the text as it was typed, so that 007 and no stay names.
func scalar(node *yaml.Node) (string, error) {
	if node = resolved(node); node.Kind != yaml.ScalarNode || isNull(node) {
		return "", at(node, "one value belongs here; give it, in quotes if need be")
	}
	return node.Value, nil
}
