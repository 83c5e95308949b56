package intake

import (
	"path"
	"slices"
)

// packageMarks are patterns for the members that a kind of package must have, and a plain zip does not.
var packageMarks = []string{
	"AndroidManifest.xml",               // APK, AAR
	"base/manifest/AndroidManifest.xml", // Android app bundle
	"META-INF/MANIFEST.MF",              // JAR, WAR, EAR
	`\[Content_Types\].xml`,             // Office Open XML, APPX, MSIX, NuGet, VSIX, XPS
	"META-INF/manifest.xml",             // OpenDocument
	"META-INF/container.xml",            // EPUB
	"META-INF/mozilla.rsa",              // Firefox extension
	"Payload/*.app/Info.plist",          // iOS app
	"*.dist-info/WHEEL",                 // Python wheel
	"EGG-INFO/PKG-INFO",                 // Python egg
}

// marksPackage reports whether a member of this name makes its zip a package.
func marksPackage(name string) bool {
	return slices.ContainsFunc(packageMarks, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // the patterns are well formed
		return matched
	})
}

const (
	apkSigningMagic = "APK Sig Block 42"
	// maxAPKSignature lies well above a few certificate chains.
	maxAPKSignature = 64 << 10
)

// apkSignatureIDs are the values of a signing block that Android's own tools write:
// signature schemes 2, 3 and 3.1, the two source stamps, the list of dependencies, and Google Play's metadata.
var apkSignatureIDs = []uint32{0x7109871a, 0xf05368c0, 0x1b93ad61, 0x2b09189e, 0x6dff800d, 0x504b4453, 0x2146444e}

// apkSigningBlock claims the signing block that an APK has before its directory, and passes on its values other than signatures.
func (a *archive) apkSigningBlock(directory int64) error {
	const sizeLength, pairHeader = 8, 12
	footerAt := directory - sizeLength - int64(len(apkSigningMagic))
	footer := peek(a.data, footerAt, int(directory-footerAt))
	if !hasAt(footer, sizeLength, apkSigningMagic) || le.Uint64(footer) > uint64(footerAt) {
		return nil
	}
	offset := directory - int64(le.Uint64(footer))
	a.claim(offset-sizeLength, offset)
	a.claim(footerAt, directory)
	for pairs := uint64(1); offset+pairHeader <= footerAt; pairs++ {
		pair, err := readAt(a.data, offset, pairHeader)
		if err != nil {
			return err
		}
		size := le.Uint64(pair)
		if size < 4 || size > uint64(footerAt-offset-sizeLength) {
			return nil // the rest is left unclaimed
		}
		if err := a.expect(pairs); err != nil {
			return err
		}
		end := offset + sizeLength + int64(size)
		value := section(a.data, offset+pairHeader, end)
		isSignature := slices.Contains(apkSignatureIDs, le.Uint32(pair[sizeLength:])) && size <= maxAPKSignature && !startsFile(value)
		if !isSignature {
			if err := a.field("signing-block", value); err != nil {
				return err
			}
		}
		a.claim(offset, end)
		offset = end
	}
	return nil
}
