// A program that holds the parts of Go's standard library that programs use most. It is never run.
package main

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rc4"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/xml"
	"flag"
	"io"
	"log"
	"net/http"
	"net/smtp"
	"os"
	"os/exec"
	"os/signal"
	"os/user"
	"path/filepath"
	"reflect"
	"regexp"
	"text/template"
)

func main() {
	used := []any{
		tar.NewReader, zip.OpenReader, zip.NewWriter, bufio.NewScanner, aes.NewCipher, cipher.NewGCM,
		cipher.NewCBCEncrypter, rc4.NewCipher, rsa.GenerateKey, rsa.EncryptOAEP, x509.ParsePKIXPublicKey,
		json.Marshal, json.Unmarshal, xml.Marshal, xml.Unmarshal, flag.Parse, io.ReadAll, http.Get,
		http.ListenAndServeTLS, smtp.SendMail, os.RemoveAll, os.WriteFile, exec.Command, signal.Notify,
		user.Current, filepath.Walk, regexp.Compile, template.New,
	}
	// Looking up a method by a name that is not constant makes the linker keep them all.
	log.Print(reflect.ValueOf(used).MethodByName(os.Args[0]))
}
