import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.security.KeyStore;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;

/** Usage: TrustStore OUTPUT PEM... Writes the JDK's authorities, and those in the PEM files, to OUTPUT. */
class TrustStore {
    public static void main(String[] arguments) throws Exception {
        var password = "changeit".toCharArray();
        var store = KeyStore.getInstance(new File(System.getProperty("java.home"), "lib/security/cacerts"), password);
        var parser = CertificateFactory.getInstance("X.509");
        for (int i = 1; i < arguments.length; i++) {
            try (var pem = new FileInputStream(arguments[i])) {
                for (var certificate : parser.generateCertificates(pem)) {
                    store.setCertificateEntry("system-" + store.size(), certificate);
                }
            } catch (CertificateException unreadable) {
                // One odd file in the system's store must not cost the others.
                System.err.println(arguments[i] + ": " + unreadable.getMessage());
            }
        }
        try (var output = new FileOutputStream(arguments[0])) {
            store.store(output, password);
        }
    }
}
