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

// checkBits is how much of a member ID shows that an agent drew it. A member that
// a person adds passes for an agent's once in 2^26 times.
const checkBits = 24

// MemberID makes a member ID from the low 38 bits of a random one. It has its top bit
// clear and the next one set, so it is never zero or reserved by Raft.
func MemberID(random ID) ID {
	drawn := random<<(checkBits+2)>>2 | 1<<62
	return drawn | drawn>>checkBits*0x9e3779b97f4a7c15>>(64-checkBits) // Fibonacci hashing
}

// DrawnByAgent tells a member that an agent added from one that a person did (rule 15).
// The ID says so itself, so every member agrees and nothing need be stored.
func (id ID) DrawnByAgent() bool { return id == MemberID(id>>checkBits) }
