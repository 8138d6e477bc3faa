package engine

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/auth"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/autoetcd/autoetcd/internal/model"
)

// etcd's simple tokens have the form PREFIX.INDEX, and a member forgets them when it restarts. With declared users
// the prefix is USER-EXPIRY-SIGNATURE and the index is 0, so any member can check a token, and teach it to its etcd.
const signedSuffix = ".0"

// withoutForeignToken replaces a token that this cluster has not made by one that etcd refuses at once, so that the client logs in again.
func (e *Engine) withoutForeignToken(ctx context.Context) context.Context {
	if !e.AuthEnabled() {
		return ctx
	}
	for _, field := range []string{rpctypes.TokenFieldNameGRPC, rpctypes.TokenFieldNameSwagger} {
		for _, token := range metadata.ValueFromIncomingContext(ctx, field) {
			token = strings.TrimPrefix(token, "Bearer ")
			// After a linearizable read, this member has applied every token and password that its cluster has made.
			if !e.admitToken(ctx, token) && e.Check(ctx) == nil && !e.admitToken(ctx, token) {
				fields, _ := metadata.FromIncomingContext(ctx)
				fields.Set(field, "foreign")
				return metadata.NewIncomingContext(ctx, fields)
			}
		}
	}
	return ctx
}

// admitToken reports whether the token is for etcd to judge. One of an earlier generation is not:
// etcd would wait for its log to grow as long as the index.
func (e *Engine) admitToken(ctx context.Context, token string) bool {
	prefix, suffix, _ := strings.Cut(token, ".")
	parts := strings.Split(prefix, "-")
	if !e.signsTokens() || len(parts) != 3 {
		index, err := strconv.ParseUint(suffix, 10, 64)
		return err != nil || index <= e.server.AppliedIndex()
	}
	name, _ := hex.DecodeString(parts[0]) // the signature covers both
	expiry, _ := strconv.ParseInt(parts[1], 10, 64)
	signed := e.signedToken(string(name), expiry)
	if signed == "" || !hmac.Equal([]byte(signed), []byte(token)) {
		return false
	}
	// Past its expiry it lasts while it is in use on this member, as any simple token does.
	store := e.server.AuthStore()
	if _, unknown := store.AuthInfoFromCtx(ctx); unknown != nil && time.Now().Unix() < expiry {
		ctx = context.WithValue(context.WithValue(ctx, auth.AuthenticateParamIndex{}, uint64(0)), auth.AuthenticateParamSimpleTokenPrefix{}, prefix)
		_, _ = store.Authenticate(ctx, string(name), "") // otherwise etcd refuses the token
	}
	return true
}

func (e *Engine) signsTokens() bool { return e.declared != nil && e.server.Cfg.AuthToken == "simple" }

// signedToken is empty if there is nothing to sign with. The password's hash ends a token when the password changes.
// Backups hold that hash, so a declared password, which they do not hold, goes in too.
func (e *Engine) signedToken(user string, expiry int64) string {
	declared, hash := e.declared(), e.readAccounts().users[user].GetPassword()
	secret := declared.Password(user) + declared.Password(model.Root)
	if len(hash) == 0 || secret == "" {
		return ""
	}
	claim := fmt.Sprintf("%x-%d", user, expiry)
	signature := hmac.New(sha256.New, append([]byte(secret), hash...))
	signature.Write([]byte(claim))
	return fmt.Sprintf("%s-%x%s", claim, signature.Sum(nil), signedSuffix)
}

// signingToken wraps the handler of a login.
func (e *Engine) signingToken(user string, handle grpc.UnaryHandler) grpc.UnaryHandler {
	return func(ctx context.Context, request any) (any, error) {
		if !e.signsTokens() || e.Check(ctx) != nil {
			return handle(ctx, request)
		}
		// It is signed first, so that an old password cannot earn a token under the new one.
		token := e.signedToken(user, time.Now().Unix()+int64(e.server.Cfg.TokenTTL))
		response, err := handle(ctx, request)
		if login, ok := response.(*pb.AuthenticateResponse); ok && err == nil && token != "" {
			login.Token = token
		}
		return response, err
	}
}
