package intake_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/nest"
)

// rar5Locked makes up a stored file that is encrypted.
func rar5Locked(data []byte, password string) []byte {
	salt, iv := make([]byte, 16), make([]byte, 16)
	key := kit.Must(pbkdf2.Key(sha256.New, password, salt, 1<<4, 32))
	locked := slices.Concat(data, make([]byte, -len(data)&15))
	cipher.NewCBCEncrypter(kit.Must(aes.NewCipher(key)), iv).CryptBlocks(locked, locked)
	extra := slices.Concat([]byte{36, 1, 0, 0, 4}, salt, iv)
	header := binary.AppendUvarint([]byte{2, 3, byte(len(extra))}, uint64(len(locked)))
	header = binary.AppendUvarint(append(header, 4), uint64(len(data)))
	header = binary.LittleEndian.AppendUint32(append(header, 0), crc32.ChecksumIEEE(data))
	return append(rar5Block(slices.Concat(header, []byte{0, 0, 1, 'b'}, extra)...), locked...)
}

func TestEachMemberMayHaveItsOwnPassword(t *testing.T) {
	sevenZip := made(t, "7z a out.7z b.txt; cp b.txt c; cp b.txt d; 7z a -pother out.7z c; 7z a -pvirus out.7z sub/a.exe; 7z a -pinfected out.7z d")
	rar := rar5(note.Data, rar5Locked(note.Data, "other"), rar5Locked(content, "virus"), rar5Locked(note.Data, "infected"))
	for _, data := range [][]byte{sevenZip, rar} {
		all := walkBytes(data, intake.Options{})
		if !holds(all, content) || strings.Replace(statuses(all), "encrypted ", "", 1) != "ok ok ok partial" {
			t.Errorf("without one password:\n%s", describe(all))
		}
		if all := walkBytes(data, intake.Options{Passwords: []string{"other"}}); statuses(all) != "ok ok ok ok ok" {
			t.Errorf("with all passwords:\n%s", describe(all))
		}
	}
}

func TestLinksAndPropertiesAreNoDamage(t *testing.T) {
	const hardLink = 4
	link := rar5Block(2, 1, 6, 0, 99, 0, 0, 0, 1, 'l', 5, 5, hardLink, 0, 1, 'a')
	plain := nest.SevenZip(nest.Member{Name: "a", Data: program})
	body, header := plain[32:][:len(program)], plain[32+len(program):]
	comment := []byte{0x16, 2, 'h', 'i'}
	for name, data := range map[string][]byte{
		"a RAR link":            rar5(program, link),
		"7z archive properties": nest.SevenZipWithHeader(body, slices.Concat([]byte{1, 2}, comment, []byte{0}, header[1:])),
		"a 7z file's comment":   nest.SevenZipWithHeader(body, slices.Concat(header[:len(header)-2], comment, []byte{0, 0})),
	} {
		if all := walkBytes(data, intake.Options{}); statuses(all) != "ok ok" || !holds(all, program) {
			t.Errorf("%s:\n%s", name, describe(all))
		}
	}
}

func TestTheFirstMembersAreScannedPastTheLimit(t *testing.T) {
	members := slices.Repeat([]nest.Member{note}, 30)
	for _, data := range [][]byte{nest.Zip(members...), nest.SevenZip(members...), nest.RAR(members...), nest.Tar(members...)} {
		all := walkBytes(data, intake.Options{Limits: intake.Limits{Members: 3}})
		if statuses(all) != "ok ok ok partial" || !strings.Contains(all[3].err, "--max-members") {
			t.Error(describe(all))
		}
	}
}

func TestAMessagesWordsReachAVolume(t *testing.T) {
	volume := base64.StdEncoding.EncodeToString(rar5(note.Data, rar5Locked(program, "Tr0ub4dor")))
	message := "From: a@example.invalid\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n" +
		"--b\nContent-Type: text/plain\n\nThe password is Tr0ub4dor\n" +
		"--b\nContent-Type: application/x-rar; name=x.part1.rar\nContent-Transfer-Encoding: base64\n\n" + volume + "\n--b--\n"
	if all := walkBytes([]byte(message), intake.Options{}); !holds(all, program) || !allOK(all) {
		t.Error(describe(all))
	}
}

// compressedRAR4 makes up an archive that starts with a damaged member of the kind that may use PPMd.
func compressedRAR4(data []byte) []byte {
	const headerAt, headerSize, versionAt = 20, 33, 24
	archive := nest.RAR(nest.Member{Name: "a", Data: make([]byte, 99)}, nest.Member{Name: "b", Data: data})
	header := archive[headerAt:][:headerSize]
	header[versionAt], header[versionAt+1] = 29, 0x33
	binary.LittleEndian.PutUint16(header, uint16(crc32.ChecksumIEEE(header[2:])))
	return archive
}

func TestRAR4ReservesItsLargestModelAndStillNests(t *testing.T) {
	if all := walkBytes(compressedRAR4(compressedRAR4(program)), intake.Options{}); !holds(all, program) {
		t.Error(describe(all))
	}
	inLargeDictionary := tarInBlocks(t, compressedRAR4(program), 30)
	if all := walkBytes(inLargeDictionary, intake.Options{}); !strings.Contains(describe(all), "of memory") {
		t.Error(describe(all))
	}
}
