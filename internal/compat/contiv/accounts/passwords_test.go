package accounts

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHashIsAbandonedOnlyAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hashAndHangUp := func(takes time.Duration) (bool, error) {
			ctx, hangUp := context.WithTimeout(t.Context(), time.Minute)
			defer hangUp()
			return withHashing(ctx, func() (bool, error) {
				hangUp()
				time.Sleep(takes)
				return true, nil
			})
		}
		if ok, err := hashAndHangUp(time.Second); !ok || err != nil {
			t.Errorf("a hash within the deadline gives %t, %v", ok, err)
		}
		if ok, err := hashAndHangUp(time.Hour); ok || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a hash beyond the deadline gives %t, %v", ok, err)
		}
		if len(hashing) != 1 {
			t.Errorf("%d cores are held while one hash runs on", len(hashing))
		}
		time.Sleep(time.Hour)
		if len(hashing) != 0 {
			t.Error("a core is held after the hash has ended")
		}
	})
}
