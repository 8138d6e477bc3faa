package model

import (
	"fmt"
	"strconv"
)

// ID identifies an etcd cluster or a Raft member. It prints as etcdctl does.
type ID uint64

func (id ID) String() string { return strconv.FormatUint(uint64(id), 16) }

// MarshalText keeps all 64 bits, which a JSON number would not.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	if err != nil {
		return fmt.Errorf("%.40q is not a hexadecimal ID", text)
	}
	*id = ID(n)
	return nil
}
