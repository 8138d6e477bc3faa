package datadir

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// convertDatabase writes, in one transaction, what 3.7 expects to find there: the
// membership as of the database's own index, and that index's term.
func (s *stockData) convertDatabase(path string) error {
	if !s.rebuilt {
		return nil
	}
	bolt, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: dbfile.LockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return err
	}
	return errors.Join(bolt.Update(s.writeMembership), bolt.Close())
}

func (s *stockData) writeMembership(tx *bbolt.Tx) (err error) {
	put := func(name backend.Bucket, key, value []byte) {
		bucket, failure := tx.CreateBucketIfNotExists(name.Name())
		if failure == nil {
			failure = bucket.Put(key, value)
		}
		err = errors.Join(err, failure)
	}
	putJSON := func(name backend.Bucket, key []byte, value any) {
		text, failure := json.Marshal(value)
		err = errors.Join(err, failure)
		put(name, key, text)
	}
	for _, name := range [][]byte{schema.Members.Name(), schema.MembersRemoved.Name()} {
		if tx.Bucket(name) != nil {
			err = errors.Join(err, tx.DeleteBucket(name))
		}
		_, failure := tx.CreateBucket(name)
		err = errors.Join(err, failure)
	}
	for id, m := range s.raftMembers.members {
		putJSON(schema.Members, schema.BackendMemberKey(id), m)
	}
	for _, id := range s.raftMembers.removed {
		put(schema.MembersRemoved, []byte(id.String()), []byte("removed"))
	}
	if s.version != "" {
		put(schema.Cluster, schema.ClusterClusterVersionKeyName, []byte(s.version))
	}
	put(schema.Meta, schema.MetaConsistentIndexKeyName, binary.BigEndian.AppendUint64(nil, s.applied))
	put(schema.Meta, schema.MetaTermKeyName, binary.BigEndian.AppendUint64(nil, s.termAt(s.applied)))
	putJSON(schema.Meta, schema.MetaConfStateName, confState(s.raftMembers.list()))
	return err
}

// emptyV2Entries keeps 3.7 from panicking at v2 requests, such as those that
// deleted the last v2 keys. Each keeps its index and term, so Raft sees the same log.
func (s *stockData) emptyV2Entries() error {
	fatal := func(entry *raftpb.Entry) bool {
		r, ok := v2RequestIn(entry)
		return ok && !r.isMetadata()
	}
	from := slices.IndexFunc(s.entries, fatal)
	if from < 0 {
		return nil
	}
	tail := slices.Clone(s.entries[from:])
	for i, entry := range tail {
		if fatal(entry) {
			tail[i] = &raftpb.Entry{Term: entry.Term, Index: entry.Index, Type: entry.Type}
		}
	}
	return overwriteEntries(s.walDir, tail)
}

// overwriteEntries appends entries to the WAL, where they replace those of the
// same index. It swaps the last segment whole: etcd's own writer, if cut short,
// would leave the log without its end.
func overwriteEntries(dir string, entries []*raftpb.Entry) error {
	segments, err := walSegments(dir)
	if err != nil {
		return err
	}
	segment, err := os.Open(filepath.Join(dir, segments[len(segments)-1]))
	if err != nil {
		return err
	}
	defer segment.Close()
	end, crc, err := endOfSegment(segment)
	if err != nil {
		return err
	}
	var frames []byte
	for _, entry := range entries {
		data, err := proto.Marshal(entry)
		if err != nil {
			return err
		}
		crc = crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), data)
		record, err := proto.Marshal(&walpb.Record{Type: new(wal.EntryType), Crc: &crc, Data: data})
		if err != nil {
			return err
		}
		frames = appendFrame(frames, record)
	}
	return files.WriteFile(segment.Name(), io.MultiReader(io.NewSectionReader(segment, 0, end), bytes.NewReader(frames)))
}

// endOfSegment finds where the last whole record ends, and the checksum there.
func endOfSegment(segment *os.File) (end int64, crc uint32, err error) {
	decoder := wal.NewDecoder(fileutil.NewFileReader(segment))
	for {
		var record walpb.Record
		switch err := decoder.Decode(&record); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return end, crc, nil
		case err != nil:
			return 0, 0, err
		case record.GetType() == wal.CrcType:
			decoder.UpdateCRC(record.GetCrc())
		}
		end, crc = decoder.LastOffset(), decoder.LastCRC()
	}
}

// appendFrame pads a record to eight bytes, and says by how many in the top byte of its length.
func appendFrame(frames, record []byte) []byte {
	length, padding := uint64(len(record)), -len(record)&7
	if padding > 0 {
		length |= uint64(0x80|padding) << 56
	}
	frames = append(binary.LittleEndian.AppendUint64(frames, length), record...)
	return append(frames, make([]byte, padding)...)
}
