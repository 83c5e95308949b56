package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/clamd"
	"github.com/malkin-project/malkin/starter"
)

// periodFlag adds a duration that may also be given in days.
func periodFlag(c *cobra.Command, to *time.Duration, name, usage string) {
	c.Flags().Var(&value{"", "duration", func(text string) (err error) {
		if days, parseErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); parseErr == nil && strings.HasSuffix(text, "d") {
			text = fmt.Sprint(24*days, "h")
		}
		if *to, err = time.ParseDuration(text); err != nil || *to != 0 && *to < time.Second {
			return errors.New("it must be a second or more, such as 12h or 90d")
		}
		return nil
	}}, name, usage)
}

// serviceCommand completes a command with what servers and workers share. prepare runs before the service does.
func (a *app) serviceCommand(c *cobra.Command, config *service.Config, prepare func() error) *cobra.Command {
	var voters juryFlags
	f, j := c.Flags(), &config.Jobs
	f.StringVar(&config.Store.Dir, "data", "", "the `folder` for the database and the samples or, where those are elsewhere, for uploads in progress")
	f.StringVar(&config.Store.Database, "database", "", "a postgres:// `URL` to use in place of SQLite (or MALKIN_DATABASE)")
	f.StringVar(&config.Store.Bucket, "bucket", "", "a `URL`, s3://NAME[?endpoint=URL], to keep samples in (or MALKIN_BUCKET)")
	f.IntVar(&j.Workers, "workers", 4*runtime.GOMAXPROCS(0), "how many samples this process analyses at once")
	f.BoolVar(&j.Facts, "facts", false, "store hashes, sections, imports, exports and addresses with each result, at several times the cost")
	f.StringVar(&j.Webhook, "webhook", "", "a `URL` to post each result and decision to, signed with MALKIN_WEBHOOK_SECRET")
	f.StringArrayVar(&j.TrainingData, "training-data", nil, "a data `set` that the model was trained on, for retraining and its gate (repeatable)")
	f.BoolVar(&j.ManualPromotion, "manual-promotion", false, "leave even a model that passes the gate to an admin")
	periodFlag(c, &j.RetrainEvery, "retrain-every", "retrain on this schedule, if there are new labels (default: on demand only)")
	periodFlag(c, &j.Retention, "retention", "delete the bytes of samples this old, unless quarantined or labelled (default: never)")
	deviceFlag(c, &j.Device)
	intakeFlags(c, &j.Intake)
	voters.add(c, true)
	c.Args = cobra.NoArgs
	c.RunE = func(c *cobra.Command, _ []string) error {
		if err := completeStorage(config); err != nil {
			return err
		}
		if voters.given() {
			jury, err := voters.open()
			if err != nil {
				return err
			}
			j.Annotate = jury.Annotate
		}
		level := slog.LevelInfo
		if a.quiet {
			level = slog.LevelWarn
		}
		config.Log = slog.New(slog.NewJSONHandler(a.w, &slog.HandlerOptions{Level: level}))
		j.WebhookSecret = os.Getenv("MALKIN_WEBHOOK_SECRET")
		if err := prepare(); err != nil {
			return err
		}
		return service.Run(c.Context(), *config)
	}
	return c
}

// completeStorage fills in where the service keeps its data, from the environment and the defaults.
func completeStorage(config *service.Config) error {
	storage := &config.Store
	storage.Database = cmp.Or(storage.Database, os.Getenv("MALKIN_DATABASE"))
	storage.Bucket = cmp.Or(storage.Bucket, os.Getenv("MALKIN_BUCKET"))
	if storage.Dir != "" {
		return nil
	}
	if storage.Database == "" || storage.Bucket == "" {
		return errors.New("--data must name the folder that the service keeps its data in, unless both --database and --bucket are given")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return fmt.Errorf("--data must name a folder for uploads in progress: %w", err)
	}
	storage.Dir = cache + "/malkin/service"
	return nil
}

func clamdFlags(c *cobra.Command, config *service.Config) {
	f := c.Flags()
	f.StringVar(&config.Clamd, "clamd", "", "also speak clamd's protocol, which has no login, at this `address` or socket path")
	f.StringVar(&config.ClamdAccess.Group, "clamd-group", "", "give that socket to this `group`")
	f.Var(&value{"", "mode", func(text string) error {
		mode, err := strconv.ParseUint(text, 8, 9)
		if err != nil || mode == 0 {
			return errors.New("it must be permissions in octal, such as 660")
		}
		config.ClamdAccess.Mode = os.FileMode(mode)
		return nil
	}}, "clamd-mode", "that socket's permissions, in octal (default: 660 with a group, or else by the umask)")
	f.Var(&value{clamd.ReplyError, "reply", func(text string) error {
		if text != clamd.ReplyError && text != clamd.ReplyOK && text != clamd.ReplyFound {
			return errors.New("it must be error, ok or found")
		}
		config.ClamdIncomplete = text
		return nil
	}}, "clamd-incomplete", "clamd's reply for a file that was not fully scanned: error, ok or found")
}

func (a *app) serveCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "serve --data DIR", Short: "Run the triage service: HTTP API, web page and workers",
		Example: "  malkin serve --data /var/lib/malkin --model families.malkin --clamd 127.0.0.1:3310",
	}
	config := &service.Config{Version: version(), Ready: func(at service.Addresses) {
		fmt.Fprintln(a.stdout, "Malkin is at", at.URL)
		if at.NewToken != "" {
			fmt.Fprintln(a.stdout, "The admin token, shown only this once:", at.NewToken)
		}
	}}
	config.Jobs.MaxUpload = 2 << 30
	f := c.Flags()
	path := f.StringP("model", "m", "", "a model `file`, which goes live if the service has never had it (default: the starter model)")
	f.StringVar(&config.Listen, "listen", "127.0.0.1:8750", "the HTTP `address`")
	f.StringVar(&config.TLSCert, "tls-cert", "", "a certificate `file`, to serve HTTPS")
	f.StringVar(&config.TLSKey, "tls-key", "", "its key `file`")
	clamdFlags(c, config)
	f.StringArrayVar(&config.Watch, "watch", nil, "take in the files of this `folder`, and remove the quarantined ones from it (repeatable)")
	f.DurationVar(&config.Settle, "settle", 3*time.Second, "how long a watched file must stay unchanged to count as complete")
	sizeFlag(c, &config.Jobs.MaxUpload, "max-upload", "the largest file accepted")
	f.DurationVar(&config.UploadTime, "upload-timeout", 10*time.Minute, "the longest time for one upload")
	f.IntVar(&config.Jobs.MaxQueue, "max-queue", 100_000, "refuse uploads while this many samples are queued")
	return a.serviceCommand(c, config, func() (err error) {
		config.Token = strings.TrimSpace(os.Getenv("MALKIN_TOKEN"))
		if config.Listen == "" {
			return errors.New("--listen cannot be empty; malkin worker runs without a server")
		} else if *path != "" {
			config.ModelFile, err = readModelFile(*path)
		}
		return err
	})
}

// readModelFile returns the bytes of the model that [loadModel] would read.
func readModelFile(path string) ([]byte, error) {
	if isStarter(path) {
		return starter.File(), nil
	}
	if _, err := model.Load(path); err != nil { // whose errors name the file
		return nil, err
	}
	return os.ReadFile(path)
}

func (a *app) workerCommand() *cobra.Command {
	return a.serviceCommand(&cobra.Command{
		Use: "worker", Short: "Analyse the samples that servers have queued",
		Example: "  malkin worker --database postgres://malkin@db/malkin --bucket s3://samples",
	}, new(service.Config), func() error { return nil })
}
