package rootfs

import "strings"

// drivers names the modules of the built-in image; their dependencies come
// along. A name that a kernel lacks, or has built in, is passed over.
var drivers = strings.Fields(strings.Join([]string{
	// Virtual machines.
	`virtio_pci virtio_mmio virtio_blk virtio_scsi virtio_net virtio_rng
	hv_vmbus hv_storvsc hv_netvsc pci_hyperv vmw_pvscsi vmxnet3 xen_blkfront xen_netfront`,
	// Ethernet.
	`e1000 e1000e igb igbvf igc ixgbe ixgbevf i40e iavf ice idpf
	tg3 bnx2 bnx2x bnxt_en mlx4_core mlx4_en mlx5_core qede qlcnic netxen_nic be2net enic sfc cxgb4
	r8169 8139cp 8139too atlantic alx atl1c sky2 forcedeth pcnet32 amd_xgbe ena gve
	nicpf nicvf thunder_bgx hns3 hclge dwmac_intel genet`,
	// The PHYs that some of those ask for by name.
	`realtek broadcom marvell`,
	// For a port that carries the PXE VLAN tagged.
	`8021q`,
	// SATA and NVMe. Intel VMD hides NVMe drives until it has a driver.
	`sd_mod ahci ahci_platform ata_piix ata_generic sata_nv sata_sil sata_sil24 sata_mv nvme vmd`,
	// SAS, RAID and Fibre Channel.
	`megaraid_sas mpt3sas mpi3mr mptsas mptspi hpsa smartpqi aacraid arcmsr isci mvsas pm80xx
	3w_9xxx 3w_sas sym53c8xx hisi_sas_v3_hw lpfc qla2xxx fnic`,
	// USB disks and NICs, and eMMC.
	`xhci_pci xhci_pci_renesas xhci_plat_hcd ehci_pci ehci_platform ohci_pci uhci_hcd usb_storage uas
	r8152 ax88179_178a asix cdc_ether cdc_ncm mmc_block sdhci_pci sdhci_acpi`,
	// For the inventory: Secure Boot, the TPM, and the BMC with the buses of SSIF.
	`efivarfs tpm_tis tpm_crb ipmi_si ipmi_devintf ipmi_ssif i2c_i801 i2c_designware_platform`,
}, " "))
