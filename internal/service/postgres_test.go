package service_test

import (
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

// uploadAtOnce sends many samples, each on a connection of its own, and expects them all to be named.
func uploadAtOnce(c *client) {
	var uploads sync.WaitGroup
	for i := range 24 {
		uploads.Go(func() {
			status, reply, err := c.try("POST samples?wait=true", form{{"a", string(sample("Alpha", i))}})
			if status != http.StatusOK || !strings.Contains(string(reply), `"state":"done"`) {
				c.t.Errorf("status %d: %v %.300s", status, err, reply)
			}
		})
	}
	uploads.Wait()
}

func TestPoolMaxConnsIsHonoured(t *testing.T) {
	st := onServers(t)
	name := strings.TrimPrefix(kit.Must(url.Parse(st.Database)).Path, "/")
	tooFew := st
	tooFew.Database += "&pool_max_conns=2"
	if _, err := store.Open(t.Context(), tooFew); err == nil || !strings.Contains(err.Error(), "3 or more") {
		t.Errorf("with two connections: %v", err)
	}
	st.Database += "&pool_max_conns=3"
	uploadAtOnce(start(t, st))
	db := kit.Must(sql.Open("pgx", os.Getenv("MALKIN_TEST_POSTGRES")))
	defer db.Close()
	var open, listening int
	const count = `SELECT count(*), count(*) FILTER (WHERE query ILIKE 'LISTEN%' OR query LIKE '-- ping%')
		FROM pg_stat_activity WHERE datname = $1 AND backend_type = 'client backend'`
	kit.Check(db.QueryRowContext(t.Context(), count, name).Scan(&open, &listening))
	if open > 3 || listening == 0 {
		t.Errorf("%d connections are open, and %d listen", open, listening)
	}
}

func TestBehindTheRealPgBouncerInTransactionMode(t *testing.T) {
	st := onServers(t)
	database := kit.Must(url.Parse(st.Database))
	free := kit.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	address := free.Addr().(*net.TCPAddr)
	kit.Check(free.Close())
	config := fmt.Appendf(nil, "[databases]\n* = host=%s port=%s user=%s\n", database.Hostname(), database.Port(), database.User.Username())
	config = fmt.Appendf(config, "[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\n", address.Port)
	config = append(config, "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"...)
	if os.Getuid() == 0 {
		config = append(config, "user = nobody\n"...) // it refuses to run as root
	}
	startDaemon(t, "tcp", address.String(), "pgbouncer", kit.Write(config, t.TempDir(), "pgbouncer.ini"))
	database.Host = address.String()
	st.Database = database.String()

	// The process that takes samples in is not the one that analyses them.
	c := start(t, st, func(c *service.Config) { c.Jobs.Workers = 0 })
	st.Dir = t.TempDir()
	start(t, st)
	uploadAtOnce(c)
	c.label(sample("Alpha", 0), "benign")
	if x := c.analyse("a", sample("Alpha", 0)); x.Action != "pass" {
		t.Errorf("after a label: %+v", x)
	}
	if n := len(fetch[store.Page](c, "GET samples", nil).Samples); n != 24 {
		t.Errorf("%d samples are listed", n)
	}
}
