// Package lazy puts off work that most runs of the program never need.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern at its first use. Every keeper and member
// would otherwise hold each package's, which come to about a megabyte.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
