package commonplace_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/malkin-project/malkin/internal/commonplace"
	"github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/tokens"
)

// share returns the share of the distinct tokens in data that are in the table, of those that it covers.
func share(kind tokens.Kind, data []byte) float64 {
	covered := func(k tokens.Kind, hash uint32) bool {
		return k == kind && (k == tokens.Words || hash <= commonplace.GramLimit)
	}
	distinct := map[uint32]bool{}
	testkit.Check(tokens.Locate(bytes.NewReader(data), covered, func(o tokens.Occurrence) {
		distinct[o.Hash] = true
	}))
	common := 0
	for hash := range distinct {
		if commonplace.Has(kind, hash) {
			common++
		}
	}
	return float64(common) / float64(len(distinct))
}

func TestRuntimeWordsAreCommon(t *testing.T) {
	for source, words := range map[string][]string{
		"Windows":     {"KERNEL32", "GetProcAddress", "CreateRemoteThread", "InternetOpenUrlA", "NtUnmapViewOfSection"},
		"MSVC":        {"__CxxFrameHandler3", "_initterm_e", "R6002"},
		"MinGW":       {"__mingw_vfprintf", "_pei386_runtime_relocator"},
		"glibc":       {"__libc_start_main", "GLIBC_TUNABLES"},
		"libstdc++":   {"_ZNSt8ios_base4InitC1Ev", "__cxa_guard_acquire"},
		"macOS":       {"__TEXT", "dyld_stub_binder", "libSystem"},
		"Go":          {"mallocgc", "gopanic", "ListenAndServeTLS"},
		"Rust":        {"RUST_BACKTRACE", "BorrowMutError"},
		"CPython":     {"PyArg_ParseTupleAndKeywords", "__pyx_vtable__"},
		".NET":        {"_CorExeMain", "mscorlib", "RijndaelManaged"},
		"Delphi":      {"EAccessViolation", "TStringList"},
		"Free Pascal": {"EHeapMemoryError"},
		"NSIS":        {"Nullsoft"},
		"UPX":         {"PROT_EXEC", "packer"},
		"documents":   {"FlateDecode", "openxmlformats", "addEventListener"},
		"scripts":     {"dynamicparam", "CreateObject", "base64_decode"},
	} {
		for _, word := range words {
			if share(tokens.Words, []byte(word)) != 1 {
				t.Errorf("%s's word %s is not in the table", source, word)
			}
		}
	}
}

func TestAGoProgramIsMostlyCommon(t *testing.T) {
	program := testkit.Program(t, "windows")
	// Many of a program's grams hold addresses, which differ from build to build.
	for kind, least := range map[tokens.Kind]float64{tokens.Words: 0.9, tokens.Grams: 0.6} {
		if got := share(kind, program); got < least {
			t.Errorf("%.3f of its %s are in the table, want at least %v", got, kind, least)
		}
	}
}

func TestMadeUpTokensAreRarelyCommon(t *testing.T) {
	var words []byte
	for i := range 100_000 {
		words = fmt.Appendf(words, "madeUp%d ", i)
	}
	// The filter errs for 0.39% of tokens, and 0.2% of all covered grams are in the table.
	if got := share(tokens.Words, words); got > 0.005 {
		t.Errorf("%.4f of made-up words are in the table", got)
	}
	if got := share(tokens.Grams, testkit.Bytes("noise", 400_000)); got > 0.007 {
		t.Errorf("%.4f of random grams are in the table", got)
	}
}

func TestOnlyGramsHaveALimit(t *testing.T) {
	words := 0
	for i := range uint32(1000) {
		hash := commonplace.GramLimit + 1 + i
		if !commonplace.Has(tokens.Grams, hash) {
			t.Fatalf("gram %#x, about which nothing is known, would count as evidence", hash)
		}
		if commonplace.Has(tokens.Words, hash) {
			words++
		}
	}
	if words > 20 {
		t.Errorf("%d of 1,000 words above the limit are in the table", words)
	}
}

func BenchmarkHas(b *testing.B) {
	var hash uint32
	for b.Loop() {
		hash = (hash + 1) % commonplace.GramLimit
		commonplace.Has(tokens.Grams, hash)
	}
}
